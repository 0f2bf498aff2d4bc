//! Seeded numbers, runtimes and exit codes, as every example needs them.

use std::error::Error;
use std::io;
use std::process::ExitCode;

use tallyheap::{Builder, Runtime};

const SEED: u64 = 42;

/// A builder with the value of `--procs`, if one was given.
pub fn builder(procs: Option<usize>) -> Builder {
    match procs {
        Some(procs) => Runtime::builder().procs(procs),
        None => Runtime::builder(),
    }
}

/// The number at `index` in a seeded SplitMix64 stream. Tasks can draw from it in any order.
#[inline]
pub fn random(index: u64) -> u64 {
    let z = SEED.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// Reports the error of `program`, if any, and gives `main` its result.
pub fn exit_code(program: &str, result: Result<(), Box<dyn Error>>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    // A reader that stops early, as `head` does, is no failure.
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("{program}: {error}");
    ExitCode::FAILURE
}

/// For tests: runtimes of one processor and of four. With `stress`, every safepoint collects.
pub fn test_runtimes(stress: bool) -> [Runtime; 2] {
    [1, 4].map(|procs| Runtime::builder().procs(procs).stress(stress).build().unwrap())
}
