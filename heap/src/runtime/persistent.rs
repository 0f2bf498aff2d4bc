//! State that outlives one call.

use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::{fmt, ptr, thread};

use tallyheap_accounting::sync::lock_std as lock;

use super::Runtime;
use crate::object::{Kept, Kind, Untraced, relabel};
use crate::scope::{AllocError, Heap, HeapHandle, Site, Unwinding, blocking};
use crate::task::Task;

/// A value, and the heap that it points into, kept from one call to the next.
/// [`Runtime::persistent`] makes one.
///
/// Each call is like one step of [`Task::iterate`]: it gets the state, can fork, and ends at a
/// safepoint whose root is the state. So the heap is collected as it goes. Calls from several
/// threads take turns.
///
/// **After a panic** the state is the one from before the call, and can be used as ever. What the
/// call had already written to a [`Ref`](crate::Ref) or an [`Array`](crate::Array) stays written.
///
/// `K` is the state's type with `'static` for its lifetime. Dropping the value frees the heap and
/// runs its destructors. It keeps the runtime's threads alive until then.
///
/// ```
/// # let rt = tallyheap::Runtime::builder().procs(1).build().unwrap();
/// let log = rt.persistent(|t| t.keep(t.alloc_str("")));
/// for line in ["one", "two"] {
///     log.update(|t, text| t.keep(t.alloc_str(&format!("{text}{line};"))));
/// }
/// assert_eq!(log.read(|_, text| text.to_string()), "one;two;");
/// ```
pub struct Persistent<K: Kind + Copy> {
    runtime: Runtime,
    /// The id of the heap's run.
    run: u64,
    /// Threads outside the runtime wait here, so that they block no processor.
    queue: Mutex<()>,
    stored: Mutex<Option<Stored<K>>>,
    /// The address of the processor that holds `stored`, or zero.
    user: AtomicUsize,
}

struct Stored<K> {
    heap: HeapHandle,
    /// Its pointers are valid only inside a call.
    state: Option<K>,
}

/// Waits for `mutex` without holding up a freeze.
fn wait_for<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    match mutex.try_lock() {
        Ok(guard) => guard,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => blocking(|| lock(mutex)),
    }
}

impl Runtime {
    /// Runs `init`, and keeps its result and the heap behind it for later calls.
    ///
    /// The state must be `Copy`, as every heap pointer is, so that a panic cannot lose it.
    ///
    /// # Panics
    /// If `init` does.
    #[track_caller]
    pub fn persistent<K: Kind + Copy>(
        &self,
        init: impl Send + for<'c> FnOnce(&'c Task<'static>) -> Kept<'c, K>,
    ) -> Persistent<K> {
        let heap = Heap::root(true);
        let run = heap.visibility().run().id;
        let stored = Stored { heap: self.world().detached().put(0, heap), state: None };
        let this = Persistent {
            runtime: self.share(),
            run,
            queue: Mutex::new(()),
            stored: Mutex::new(Some(stored)),
            user: AtomicUsize::new(0),
        };
        if let Err(error) = this.step(Location::caller(), |task, _| (init(task), ())) {
            panic!("{error}");
        }
        this
    }
}

impl<K: Kind + Copy> Persistent<K> {
    /// Replaces the state by what `body` keeps.
    ///
    /// # Panics
    /// If `body` does, if there is no memory, or if this is called from inside another call on the same state.
    #[track_caller]
    pub fn update(
        &self,
        body: impl Send + for<'c> FnOnce(&'c Task<'static>, K::At<'c>) -> Kept<'c, K>,
    ) {
        self.update_with(|task, state| (body(task, state), ()));
    }

    /// Like [`update`](Self::update), for a `body` that also returns a plain value.
    #[track_caller]
    pub fn update_with<R: Send>(
        &self,
        body: impl Send + for<'c> FnOnce(&'c Task<'static>, K::At<'c>) -> (Kept<'c, K>, R),
    ) -> R {
        match self.try_update(body) {
            Ok(reply) => reply,
            Err(error) => panic!("{error}"),
        }
    }

    /// Like [`update_with`](Self::update_with), for a call that may not fit in memory.
    ///
    /// # Errors
    /// As [`Runtime::try_run`]. The state is then as after a panic, and its heap has been collected.
    #[track_caller]
    pub fn try_update<R: Send>(
        &self,
        body: impl Send + for<'c> FnOnce(&'c Task<'static>, K::At<'c>) -> (Kept<'c, K>, R),
    ) -> Result<R, AllocError> {
        self.step(Location::caller(), |task, state| {
            // SAFETY: `step` lends the task the heap that the state points into.
            body(task, unsafe { relabel(state.expect("`init` has returned")) })
        })
    }

    /// Returns what `body` makes of the state, which stays as it is. `body` may allocate, fork, and
    /// write to the state's refs and arrays.
    ///
    /// # Panics
    /// As [`update`](Self::update) does.
    #[track_caller]
    pub fn read<R: Send>(
        &self,
        body: impl Send + for<'c> FnOnce(&'c Task<'static>, K::At<'c>) -> R,
    ) -> R {
        self.update_with(|task, state| {
            // SAFETY: `K` is `Copy`, and differs from this type only in a lifetime.
            let same = Kept::new(unsafe { ptr::read(&state) });
            (same, body(task, state))
        })
    }

    fn step<R: Send>(
        &self,
        site: Site,
        body: impl Send + for<'c> FnOnce(&'c Task<'static>, Option<K>) -> (Kept<'c, K>, R),
    ) -> Result<R, AllocError> {
        let _turn = (!self.runtime.world().is_own_thread()).then(|| wait_for(&self.queue));
        let result = self.runtime.world().on_processor(|processor| -> thread::Result<R> {
            let me = ptr::from_ref(processor).addr();
            // This comes before the state is taken, because it panics inside a `tracing` subscriber.
            let is_nested = processor.heap().visibility().is_inside_call_on(self.run);
            if is_nested || self.user.load(Relaxed) == me {
                let message = "a persistent state was used from inside one of its own calls";
                return panic::catch_unwind(|| panic::panic_any(message));
            }
            // The heap may have samples of a recording that this processor has yet to join.
            processor.poll();
            let (mut stored, detached) = (wait_for(&self.stored), processor.world().detached());
            let Stored { heap, mut state } = stored.take().expect("every call puts it back");
            self.user.store(me, Relaxed);
            let (result, heap) = processor.call_on(detached.take(heap), || {
                Task::resume(processor, site, &mut state, |task, state| {
                    panic::catch_unwind(AssertUnwindSafe(|| {
                        let (next, reply) = body(task, *state);
                        // SAFETY: `resume` makes the state the root of the step's safepoint.
                        *state = Some(unsafe { relabel(next.into_root()) });
                        reply
                    }))
                    .inspect_err(|payload| {
                        if payload.is::<Unwinding>() {
                            task.collect_next()
                        }
                    })
                })
            });
            self.user.store(0, Relaxed);
            *stored = Some(Stored { heap: detached.put(processor.index(), heap), state });
            result
        });
        Unwinding::catch(result, 0)
    }
}

impl<K: Kind + Copy> Drop for Persistent<K> {
    fn drop(&mut self) {
        let Some(Stored { heap, .. }) = lock(&self.stored).take() else { return };
        self.runtime.world().on_processor(|processor| {
            // The state was the only way into the heap, so its scope ends with no roots.
            let free = || _ = Task::outermost(processor, Location::caller(), |_| Untraced(()));
            let ((), heap) = processor.call_on(processor.world().detached().take(heap), free);
            processor.write_off(&heap);
        });
    }
}

impl<K: Kind + Copy> fmt::Debug for Persistent<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Persistent").finish_non_exhaustive()
    }
}
