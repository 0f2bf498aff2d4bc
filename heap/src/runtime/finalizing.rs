//! The destructors that became due while a persistent state was idle.
//!
//! The task that collected the state has nothing to do with it, and may hold a lock that a destructor
//! wants. So they wait for the state's own next call or its drop, or get a thread to themselves.

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use tallyheap_accounting::sync::lock_std;

use crate::scope::{Dead, Processor, run_destructors};

thread_local! {
    static RUNS_DESTRUCTORS: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub(super) struct Finalizing {
    due: Option<Arc<Mutex<Dead>>>,
    threads: Vec<JoinHandle<()>>,
}

impl Finalizing {
    pub fn add(&mut self, dead: Dead) {
        if !dead.is_empty() {
            lock_std(self.due.get_or_insert_default()).extend(dead);
        }
    }

    pub fn any_due(&self) -> bool {
        self.due.is_some()
    }

    /// The values that are due, for a call on the state to drop.
    pub fn take(&mut self) -> Dead {
        self.due.take().map(|due| std::mem::take(&mut *lock_std(&due))).unwrap_or_default()
    }

    /// Drops them on a new thread. If the system refuses one, they stay due.
    pub fn run_apart(&mut self, stack_size: usize) {
        let Some(due) = self.due.clone() else { return };
        let thread =
            thread::Builder::new().name("tallyheap-drop".to_owned()).stack_size(stack_size);
        let run = move || {
            RUNS_DESTRUCTORS.set(true);
            let dead = std::mem::take(&mut *lock_std(&due));
            run_destructors(dead);
        };
        if let Ok(handle) = thread.spawn(run) {
            self.due = None;
            self.threads.retain(|thread| !thread.is_finished());
            self.threads.push(handle);
        }
    }

    /// Returns once every destructor has run. A task does not wait for those that have a thread, and nor
    /// does such a destructor, because they may be waiting for it.
    pub fn finish(mut self) {
        run_destructors(self.take());
        if !RUNS_DESTRUCTORS.get() && Processor::with_current(|processor| processor.is_none()) {
            // A panic in a destructor has been caught.
            self.threads.into_iter().for_each(|thread| _ = thread.join());
        }
    }
}
