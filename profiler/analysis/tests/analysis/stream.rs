//! The events of a file, one at a time.

use std::io::{self, Read};

use tallyheap_analysis::Stream;

use crate::strip::{birth, file};

#[test]
fn a_stream_that_is_left_early_has_read_one_frame() {
    let events = Vec::from_iter((0..1000).map(|id| birth(id, id, 1, 8)));
    let file = file(&events, 10);
    let mut unread = &file[..];
    let first = Vec::from_iter(Stream::new(&mut unread).unwrap().take(10).map(Result::unwrap));
    assert_eq!(first, events[..10]);
    assert!(unread.len() > file.len() * 9 / 10);
}

#[test]
fn a_failing_input_ends_the_stream_with_one_error() {
    struct Failing;
    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("unplugged"))
        }
    }
    let file = file(&[birth(0, 0, 1, 8)], 1);
    let mut stream = Stream::new(file[..file.len() - 1].chain(Failing)).unwrap();
    let items = Vec::from_iter(stream.by_ref().map(|item| item.map_err(|e| e.to_string())));
    assert_eq!(items, [Ok(birth(0, 0, 1, 8)), Err("unplugged".into())]);
    assert!(stream.finish().is_err());
}
