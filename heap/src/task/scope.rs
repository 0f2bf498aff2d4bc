//! Opening and closing a scope.

use std::panic::{self, AssertUnwindSafe, Location};
use std::thread;

use super::Task;
use crate::object::{Kept, Kind, RootSet, Traced};
use crate::scope::{Processor, Site};

impl<'p> Task<'p> {
    /// Runs `body` in a scope of its own, and returns what it [keeps](Self::keep).
    ///
    /// If the result's type has no heap pointers, all that `body` allocated is freed at once.
    /// Otherwise the scope is collected if it has grown enough, and what is left joins this task's
    /// objects. A panic frees the scope too.
    ///
    /// ```
    /// # let rt = tallyheap::Runtime::builder().procs(1).build().unwrap();
    /// rt.run(|t| {
    ///     let greeting = t.scope(|t| {
    ///         let name = t.alloc_str("world");
    ///         t.keep(t.alloc_str(&format!("hello, {name}")))
    ///     });
    ///     assert_eq!(greeting, "hello, world");
    /// });
    /// ```
    #[inline]
    #[track_caller]
    pub fn scope<'h, K: Kind>(
        &'h self,
        body: impl Send + for<'c> FnOnce(&'c Task<'h>) -> Kept<'c, K>,
    ) -> K::At<'h> {
        // SAFETY: `enclose` makes the value the root, and its survivors join this task's range.
        self.enclose(Location::caller(), |task| Traced(unsafe { body(task).into_root() })).0
    }

    /// A [`scope`](Self::scope) whose body can fail, and so can use `?`.
    ///
    /// # Errors
    /// The error of `body`. It is a plain value, and the scope is then freed.
    #[inline]
    #[track_caller]
    pub fn try_scope<'h, K: Kind, E>(
        &'h self,
        body: impl Send + for<'c> FnOnce(&'c Task<'h>) -> Result<Kept<'c, K>, E>,
    ) -> Result<K::At<'h>, E> {
        // SAFETY: as in `scope`.
        let body = |task: &Task<'h>| body(task).map(|kept| Traced(unsafe { kept.into_root() }));
        Ok(self.enclose(Location::caller(), body)?.0)
    }

    /// Runs `body` in a child scope whose roots are its result.
    #[inline]
    #[track_caller]
    pub(crate) fn enclose<'h, R: RootSet>(
        &self,
        site: Site,
        body: impl FnOnce(&Task<'h>) -> R,
    ) -> R {
        let processor = self.processor();
        let child = Task::new(processor, Some(&self.frame), site);
        child.frame.enter(&self.frame);
        let result = child.frame.run_to_end(|| body(&child));
        processor.poll();
        result
    }

    /// Runs `body` as the outermost scope of the processor's heap, and catches its panic.
    pub(crate) fn outermost<R: RootSet>(
        processor: &Processor,
        site: Site,
        body: impl FnOnce(&Self) -> R,
    ) -> thread::Result<R> {
        let task = Task::new(processor, None, site);
        // SAFETY: the heap has just been made current, and the frame ends below.
        unsafe { task.frame.enter_outermost() };
        panic::catch_unwind(AssertUnwindSafe(|| task.frame.run_to_end(|| body(&task))))
    }
}
