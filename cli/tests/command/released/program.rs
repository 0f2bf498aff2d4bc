//! The program in the recordings. They name its lines, so it cannot change without them.

use std::time::Duration;
use std::{env, thread};

use tallyheap::{Gc, Runtime, Trace};

/// The cells of a list that lives through the whole run.
pub const LINKS: u64 = 300;
/// The scopes that each allocate one scratch array, and free it at once.
pub const SCRATCHES: u64 = 50;
/// The strings that make the peak. A collection then keeps one of them.
pub const TEXTS: u64 = 100;
pub const TEXT_LENGTH: u64 = 1000;

#[derive(Trace)]
struct Link<'h>(u64, Option<Gc<'h, Link<'h>>>);

/// Given a file's name, it saves a snapshot of the peak there.
pub fn main() {
    let rt = Runtime::builder().procs(1).build().unwrap();
    rt.run(|t| {
        (0..LINKS).fold(None, |next, n| Some(t.alloc(Link(n, next))));
        // Only the list lives longer than 100 ms.
        thread::sleep(Duration::from_millis(200));
        for n in 0..SCRATCHES {
            t.scope(|t| t.keep(t.alloc([n; 7])[0]));
        }
        t.scope(|t| {
            let text = "~".repeat(TEXT_LENGTH as usize);
            let texts: Vec<_> = (0..TEXTS).map(|_| t.alloc_str(&text)).collect();
            if let Some(file) = env::args().nth(1) {
                rt.snapshot().save(file).unwrap();
            }
            t.collect_next();
            t.keep(texts[0])
        });
    });
}
