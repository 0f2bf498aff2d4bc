//! What a `fork` does to the library. The child has a copy of the memory, and none of the other
//! threads, so a lock that one of those held would stay locked for ever.
//!
//! A runtime's own locks do not matter, because it has a [`Process`] and refuses to work in another.
//! The statics that a new runtime needs are each a [`ProcessWide`], for which `fork` waits.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard};

use nix::libc;
use tallyheap_accounting::sync::lock_std as lock;

/// It is higher in a child than in its parent, and changes only while the child has one thread.
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// Held during a `fork`, and around each use of a [`ProcessWide`].
static NO_FORK: Mutex<()> = Mutex::new(());

thread_local! {
    /// The forking thread's hold on `NO_FORK`. With no destructor, it works while a thread ends too.
    static HELD: Cell<Option<ManuallyDrop<MutexGuard<'static, ()>>>> = const { Cell::new(None) };
}

/// Installs the handlers. A `Once` could itself be caught half done by a `fork`, so threads that
/// race here each install them, and the handlers can run more than once.
fn watch_forks() {
    extern "C" fn before() {
        HELD.set(HELD.take().or_else(|| Some(ManuallyDrop::new(lock(&NO_FORK)))));
    }
    extern "C" fn after() {
        drop(HELD.take().map(ManuallyDrop::into_inner));
    }
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
        after();
    }
    static WATCHING: AtomicBool = AtomicBool::new(false);
    // Pairs with the Release below: the handlers are in place.
    if !WATCHING.load(Acquire) {
        // SAFETY: the handlers are safe functions, and the child's neither allocates nor waits.
        let failure = unsafe { libc::pthread_atfork(Some(before), Some(after), Some(in_child)) };
        // It fails only for lack of memory, and is then tried again the next time.
        WATCHING.fetch_or(failure == 0, Release);
    }
}

/// Tells the process that made it from that process's descendants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(u64);

impl Process {
    /// The calling process.
    pub fn current() -> Self {
        watch_forks();
        Self(GENERATION.load(Relaxed))
    }

    /// Whether no `fork` lies between its making and the caller. It is one load.
    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == GENERATION.load(Relaxed)
    }
}

/// The value of a static, which the child of a `fork` finds whole and unlocked.
#[derive(Debug)]
pub struct ProcessWide<T>(Mutex<T>);

impl<T> ProcessWide<T> {
    /// Wraps `value`.
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    /// Lends the value to `step`. All such values share a lock, so `step` must be short, and must
    /// not use another.
    pub fn with<R>(&self, step: impl FnOnce(&mut T) -> R) -> R {
        watch_forks();
        let _no_fork = lock(&NO_FORK);
        step(&mut lock(&self.0))
    }
}

impl<T: Copy> ProcessWide<Option<T>> {
    /// The value, which is the first that any call has made. No lock is held during `make`.
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> T {
        self.with(|value| *value).unwrap_or_else(|| {
            let made = make();
            self.with(|value| *value.get_or_insert(made))
        })
    }
}
