//! A thread's place to block.

use std::sync::Mutex;
use std::time::Duration;

use tallyheap_accounting::sync::lock_std;

/// Both halves of a [`parking::Parker`], in a form that threads can share. One thread parks here
/// and any thread wakes it. A wake-up that comes first is kept.
pub(super) struct Parker {
    /// Only the thread that parks takes this lock, which is there to make the parker `Sync`.
    parker: Mutex<parking::Parker>,
    unparker: parking::Unparker,
}

impl Default for Parker {
    fn default() -> Self {
        let (parker, unparker) = parking::pair();
        Self { parker: Mutex::new(parker), unparker }
    }
}

impl Parker {
    /// Blocks until a wake-up or the timeout. It may return early. Under loom nothing times out.
    pub fn park(&self, timeout: Option<Duration>) {
        let parker = lock_std(&self.parker);
        match timeout {
            #[cfg(not(loom))]
            Some(timeout) => _ = parker.park_timeout(timeout),
            _ => parker.park(),
        }
    }

    pub fn wake(&self) {
        self.unparker.unpark();
    }
}
