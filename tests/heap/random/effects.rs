//! What a program does outside the heap: its panics and its destructors.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

struct Thrown(u64);

/// Panics without a message.
pub fn throw(payload: u64) -> ! {
    panic::resume_unwind(Box::new(Thrown(payload)))
}

/// Catches a [`throw`]. Any other panic is a failure, and goes on.
pub fn catch<R>(body: impl FnOnce() -> R) -> Result<R, u64> {
    panic::catch_unwind(AssertUnwindSafe(body)).map_err(|payload| {
        match payload.downcast::<Thrown>() {
            Ok(thrown) => thrown.0,
            Err(other) => panic::resume_unwind(other),
        }
    })
}

/// A value of two words that counts its drops.
pub struct Token {
    label: u64,
    drops: Arc<AtomicU32>,
}

impl Token {
    pub fn label(&self) -> u64 {
        assert_eq!(self.drops.load(Relaxed), 0, "a reachable object was dropped");
        self.label
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.drops.fetch_add(1, Relaxed);
    }
}

/// The counts of all the tokens of a run.
#[derive(Default)]
pub struct Tokens(Mutex<Vec<Arc<AtomicU32>>>);

impl Tokens {
    pub fn issue(&self, label: u64) -> Token {
        let drops = Arc::<AtomicU32>::default();
        self.0.lock().unwrap().push(drops.clone());
        Token { label, drops }
    }

    pub fn assert_each_dropped_once(&self) {
        for drops in self.0.lock().unwrap().iter() {
            assert_eq!(drops.load(Relaxed), 1, "the number of times that a destructor ran");
        }
    }
}
