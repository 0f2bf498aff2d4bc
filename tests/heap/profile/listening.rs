//! The socket of a runtime that listens. It is one test, because a process numbers its sockets.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;

use tallyheap_format::control;

use super::procs;
use super::snapshots::Graph;
use crate::support::*;

#[test]
fn no_client_can_hold_the_program_up_and_the_socket_goes_with_the_runtime() {
    let rt = procs(2).listen(true).build().unwrap();
    let folder = control::folder(tallyheap_chunks::user_id());
    let path = folder.join(control::socket_name(std::process::id(), 0));
    assert_eq!(
        [&folder, &path].map(|path| fs::metadata(path).unwrap().mode() & 0o777),
        [0o700, 0o600]
    );
    let send = |request: &[u8]| {
        let mut stream = UnixStream::connect(&path).unwrap();
        stream.write_all(request).unwrap();
        stream
    };
    let ask = |request: &[u8]| {
        let mut answer = Vec::new();
        // The end of a request that is too long is never read, which resets the connection.
        let _ = send(request).read_to_end(&mut answer);
        answer
    };
    // Scattered pointers, so that the snapshot does not fit in the socket's buffer.
    const OBJECTS: usize = 200_000;
    let state = rt.persistent(|t| {
        let numbers: Vec<_> = (0..OBJECTS as u64).map(|i| t.alloc(i)).collect();
        t.keep(t.alloc_slice((0..OBJECTS).map(|i| numbers[i * i % 199_999 * i % 199_999])))
    });
    let objects = rt.snapshot().objects() as usize;

    let _silent = send(b"");
    drop(send(b"snapshot 1000\n"));
    let mut stalled = send(b"snapshot 1000\n");
    stalled.read_exact(&mut [0; 100]).unwrap();
    assert_eq!(state.read(|_, numbers| numbers.len()), OBJECTS);
    let answer = ask(b"snapshot 60000\n");
    assert_eq!(Graph::read(answer.strip_prefix(b"ok\n").unwrap()).len(), objects);

    let stat: serde_json::Value = serde_json::from_slice(&ask(b"stat\n")[3..]).unwrap();
    assert_eq!(stat["total"]["allocated"], OBJECTS as u64 * 16 + slice_bytes(8 * OBJECTS));
    for nonsense in [&b"hello\n"[..], b"snapshot 60001\n", b"\xFF\n", &[b'x'; 1000]] {
        assert!(ask(nonsense).starts_with(b"error expected"));
    }
    // A processor spins, so this freeze would last a minute if it did not notice its client leave.
    let (spinning, done) = (Flag::default(), Flag::default());
    std::thread::scope(|threads| {
        threads.spawn(|| {
            rt.run(|_| {
                spinning.set();
                while !done.is_set() {
                    std::thread::yield_now();
                }
            });
        });
        eventually(|| spinning.is_set().then_some(()).ok_or_else(String::new));
        send(b"snapshot 60000\n").read_exact(&mut [0; 3]).unwrap();
        let began = std::time::Instant::now();
        let answer = ask(b"snapshot 200\n");
        done.set();
        assert!(answer.starts_with(b"ok") && began.elapsed() < PATIENCE / 2);
    });
    drop((state, rt));
    assert!(!path.exists());
}
