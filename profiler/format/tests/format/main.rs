//! The format from outside: what is written comes back, and nothing else does.
#![forbid(unsafe_code)]

mod damage;
mod limits;
mod malformed;
mod raw;
mod round_trip;
mod snapshots;
mod strategies;
mod traces;

use proptest::test_runner::{Config, RngSeed};
use tallyheap_format::{Damage, Error, Frame, Reader, Writer};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn write(frames: &[Frame]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new()).unwrap();
    frames.iter().for_each(|frame| writer.write(frame).unwrap());
    writer.into_inner()
}

/// The whole frames of a file, with its start, and why they stop early.
fn read(input: impl std::io::Read) -> Result<(Vec<Frame>, Option<Damage>), Error> {
    let mut reader = Reader::new(input)?;
    let mut frames = vec![Frame::Start(reader.start().clone())];
    while let Some(frame) = reader.next_frame()? {
        frames.push(frame);
    }
    assert_eq!(reader.next_frame()?, None, "a reader that has stopped stays so");
    Ok((frames, reader.damage().cloned()))
}
