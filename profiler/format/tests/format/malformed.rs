//! Frames whose checksums are right and whose contents are not.

use proptest::collection::vec;
use proptest::prelude::*;
use tallyheap_format::*;

use crate::raw::{self, END, NAMES, PROFILE, START, TOTALS, problem, problem_of};
use crate::{read, seeded};

#[test]
fn bad_values_are_named() {
    let cases: [(u32, &[u8], &str); 10] = [
        (99, &[], "its kind is unknown"),
        (END, &[0], "it has bytes after its last value"),
        (START, &[0; 10], "it is a second start"),
        (START, &[0, 0, 0, 0, 0, 0, 0, 0, 0, 2], "a flag is neither 0 nor 1"),
        (PROFILE, &[0, 99], "a choice is out of range"),
        (TOTALS, &[0x80], "it ends in the middle of a value"),
        (TOTALS, b"\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x02", "a number has more than 64 bits"),
        (NAMES, b"\x80\x80\x80\x80\x10", "a number has more than 32 bits"),
        (NAMES, &[1, 5, b'a', 0, 0], "it ends in the middle of a name"),
        (NAMES, &[1, 1, 0xFF, 0, 0], "a name is not UTF-8"),
    ];
    for (kind, body, expected) in cases {
        assert_eq!(problem(&raw::frame(kind, body)), Some(expected));
    }
}

#[test]
fn the_first_frame_must_be_the_start() {
    let file = [raw::SIGNATURE, &raw::frame(END, &[])].concat();
    let error = read(&file[..]).unwrap_err().to_string();
    assert!(error.ends_with("at byte 16: the first frame is not the start"), "{error}");
}

#[test]
fn a_block_must_decompress_to_its_stated_length() {
    // One zero, a copy of 8 bytes from 1 back, and five more zeros: totals that are all zero.
    let block = [0x14, 0, 1, 0, 0x50, 0, 0, 0, 0, 0];
    let failed = Some("it does not decompress");
    assert_eq!(problem(&raw::envelope(TOTALS, 14, &block)), None);
    assert_eq!(problem(&raw::envelope(TOTALS, 13, &block)), failed);
    assert_eq!(problem(&raw::envelope(TOTALS, 15, &block)), failed);
    assert_eq!(problem(&raw::envelope(TOTALS, 9, &block)), Some("its length is out of range"));
}

#[test]
fn every_reference_is_checked() {
    // Bodies in which `ID` stands for each number that refers to a table.
    const ID: u8 = 0xFF;
    let cases: [(u32, &[u8]); 6] = [
        (NAMES, &[0, 1, ID, ID, 7, 7, ID, 0]),
        (NAMES, &[0, 0, 1, ID, ID, 7, 7, ID, ID]),
        (TOTALS, &[7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 0, 7, 1, ID, 7, 7, 7, 7, 7, 0]),
        (PROFILE, &[7, 0, 7, 7, 0, 0, 7, 0, 1, ID, ID, 7, 7, 0, 0, 7, 0]),
        (PROFILE, &[7, 0, 7, 7, 0, 0, 7, 0, 0, 1, ID, ID, 7, 7, 7, 7, 7, 7, 0, 7, 0]),
        (PROFILE, &[7, 0, 7, 7, 0, 0, 7, 0, 0, 0, 0, 7, 1, 0, ID, ID, 7, 7, 1, ID, 7]),
    ];
    for (kind, pattern) in cases {
        let valid = Vec::from_iter(pattern.iter().map(|&byte| if byte == ID { 0 } else { byte }));
        assert_eq!(problem(&raw::frame(kind, &valid)), None);
        for at in (0..pattern.len()).filter(|&at| pattern[at] == ID) {
            let mut body = valid.clone();
            body[at] = 1;
            let found = problem(&raw::frame(kind, &body));
            assert_eq!(found, Some("it refers to a name that is not defined"), "{body:?}");
        }
    }
}

#[test]
fn retainers_have_no_cycles() {
    for parents in [[1, 0], [2, 1], [0, 2], [0, u32::MAX]] {
        let nodes = parents.map(|parent| Retainer { parent, ..Retainer::default() }).to_vec();
        let profile = Profile { retainers: Retainers { held: 0, nodes }, ..Profile::default() };
        assert!(problem_of(Frame::Profile(profile)).unwrap().contains("no forest"));
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_body_is_refused_or_can_be_written_again(
        kind in 0..8_u32,
        stored in vec(prop_oneof![8 => 0..2_u8, 1 => any::<u8>()], 0..24),
        saved in prop_oneof![3 => Just(0), 1 => 1..40_usize],
    ) {
        let frame = raw::envelope(kind, stored.len() + saved, &stored);
        let (frames, _) = read(&[raw::opening(), frame].concat()[..]).unwrap();
        prop_assert_eq!(read(&crate::write(&frames)[..]).unwrap().0, frames);
    }
}
