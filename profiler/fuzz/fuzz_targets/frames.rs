//! Any bodies, in frames with right lengths and checksums, so that the reader looks inside them.
//!
//! The input is a byte of options, and frames with [`SEPARATOR`] between them. A frame is its kind
//! and its body. From [`COMPRESSED`] up, the kind is followed by a saving and an LZ4 block.
#![no_main]

use tallyheap_format::{Frame, Start, Writer};

const SEPARATOR: u8 = 0xFE;
const COMPRESSED: u8 = 0x80;
const START: u8 = 1;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, frames)) = input.split_first() else { return };
    let mut writer = Writer::new(Vec::new()).unwrap();
    if frames.first() != Some(&START) {
        writer.write(&Frame::Start(Start { trace: true, procs: 2, ..Start::default() })).unwrap();
    }
    let mut file = writer.into_inner();
    for frame in frames.split(|&byte| byte == SEPARATOR) {
        let (kind, saved, stored) = match *frame {
            [kind @ (COMPRESSED..), saved, ref block @ ..] => (kind - COMPRESSED, saved, block),
            [kind, ref body @ ..] => (kind, 0, body),
            [] => continue,
        };
        let len = stored.len() as u32;
        let words = [kind.into(), len, len + u32::from(saved)].map(u32::to_le_bytes).concat();
        let checksum = crc32fast::hash(&[&words, stored].concat());
        file.extend([&words, &checksum.to_le_bytes()[..], stored].concat());
    }
    tallyheap_fuzz::exercise(&file, choice);
});
