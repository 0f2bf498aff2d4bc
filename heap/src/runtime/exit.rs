//! Work that a runtime does when it ends. One in a `static`, or in a program that calls `exit`, is
//! never dropped, so the work is also done when the process exits.

use std::sync::{Mutex, Once};

use slab::Slab;
use tallyheap_accounting::sync::lock_std as lock;

type Work = Box<dyn FnOnce() + Send>;

/// Each entry with the process that made it. The child of a `fork` has no runtime's threads.
static DUE: Mutex<Slab<Option<(u32, Work)>>> = Mutex::new(Slab::new());

/// Does its work once: when it is dropped, or else when the process exits.
pub(crate) struct AtExit(usize);

impl AtExit {
    pub fn new(work: impl FnOnce() + Send + 'static) -> Self {
        extern "C" fn run_all() {
            let all: Vec<_> = lock(&DUE).iter_mut().map(|(_, work)| work.take()).collect();
            all.into_iter().for_each(run);
        }
        static HOOK: Once = Once::new();
        HOOK.call_once(|| tallyheap_chunks::at_exit(run_all));
        Self(lock(&DUE).insert(Some((std::process::id(), Box::new(work)))))
    }
}

fn run(work: Option<(u32, Work)>) {
    match work {
        Some((process, work)) if process == std::process::id() => work(),
        other => std::mem::forget(other),
    }
}

impl Drop for AtExit {
    fn drop(&mut self) {
        let work = lock(&DUE).remove(self.0);
        run(work);
    }
}
