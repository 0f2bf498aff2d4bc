//! Any bytes, as a file.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| tallyheap_fuzz::exercise(file, file.len() as u8));
