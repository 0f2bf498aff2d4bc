//! Opening and closing a scope.

use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe, Location};
use std::{ptr, thread};

use tallyheap_accounting::Bytes;
use tallyheap_sched::policy::Safepoint;

use super::{Frame, Sibling, Site, Task, WATCHED};
use crate::heap::Mark;
use crate::processor::Processor;
use crate::safepoint::Roots;
use crate::{AbortOnPanic, Kept, Kind, Relocator, Trace, Visitor};

/// What a scope returns, as the collector sees it.
///
/// # Safety
/// `relocate` and `visit` must cover every pointer into the scope's range that the value holds, and
/// `has_pointers` may be false only if there is none.
pub(crate) unsafe trait Outcome {
    fn has_pointers(&self) -> bool;
    fn relocate(&mut self, relocator: &mut Relocator<'_>);

    fn visit(&self, visitor: &mut Visitor<'_>);

    fn as_roots(&mut self) -> Roots<'_>
    where
        Self: Sized,
    {
        self.has_pointers().then_some(self)
    }
}

/// A result that was kept.
pub(crate) struct Traced<T>(pub T);

/// A result whose type cannot name the scope's lifetime.
pub(crate) struct Untraced<T>(pub T);

// SAFETY: these are the promises of `Trace`.
unsafe impl<T: Trace> Outcome for Traced<T> {
    #[inline]
    fn has_pointers(&self) -> bool {
        T::HAS_POINTERS
    }

    fn relocate(&mut self, relocator: &mut Relocator<'_>) {
        self.0.relocate(relocator);
    }

    fn visit(&self, visitor: &mut Visitor<'_>) {
        self.0.visit(visitor);
    }
}

// SAFETY: it is made only from what a closure returns for every lifetime of its task.
unsafe impl<T> Outcome for Untraced<T> {
    #[inline]
    fn has_pointers(&self) -> bool {
        false
    }

    fn relocate(&mut self, _: &mut Relocator<'_>) {}

    fn visit(&self, _: &mut Visitor<'_>) {}
}

// SAFETY: the error's type cannot name the scope's lifetime, as with `Untraced`.
unsafe impl<T: Outcome, E> Outcome for Result<T, E> {
    #[inline]
    fn has_pointers(&self) -> bool {
        self.as_ref().is_ok_and(T::has_pointers)
    }

    fn relocate(&mut self, relocator: &mut Relocator<'_>) {
        if let Ok(value) = self {
            value.relocate(relocator);
        }
    }

    fn visit(&self, visitor: &mut Visitor<'_>) {
        self.iter().for_each(|value| value.visit(visitor));
    }
}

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
    pub(crate) fn enclose<'h, R: Outcome>(
        &'h self,
        site: Site,
        body: impl FnOnce(&Task<'h>) -> R,
    ) -> R {
        let processor = self.processor();
        let child = Task::new(processor, &self.frame, site);
        child.frame.enter(&self.frame);
        let result = child.run_to_end(body);
        processor.poll();
        result
    }

    /// Runs `body` as this scope, which is the innermost, and makes its parent the innermost again.
    #[inline]
    pub(super) fn run_to_end<R: Outcome>(&self, body: impl FnOnce(&Self) -> R) -> R {
        let unwinding = EndOnUnwind(&self.frame);
        let result = body(self);
        let _ = ManuallyDrop::new(unwinding);
        let result = if self.frame.is_plain() {
            self.frame.end_latent(&result);
            result
        } else {
            self.frame.end_written(result, Safepoint::Exit).0
        };
        self.frame.leave();
        result
    }

    /// Runs `body` as the outermost scope of the processor's heap, and catches its panic.
    pub(crate) fn outermost<R: Outcome>(
        processor: &Processor,
        site: Site,
        body: impl FnOnce(&Self) -> R,
    ) -> thread::Result<R> {
        let task = Task::new(processor, ptr::null(), site);
        // SAFETY: the frame is new, and ends below.
        unsafe { processor.resume(&task.frame) };
        panic::catch_unwind(AssertUnwindSafe(|| task.run_to_end(body)))
    }
}

impl Frame {
    /// Ends a plain scope, or a step of one. Its range is the bytes from its mark to the frontier,
    /// which is too little to collect.
    #[inline]
    pub(super) fn end_latent(&self, result: &impl Outcome) {
        if !result.has_pointers() {
            self.processor().cursor.rewind(self.mark.get());
        }
    }

    /// Ends a scope that is not plain. The result passes by value so that the fast path can keep
    /// it in registers.
    #[cold]
    pub(super) fn end_written<R: Outcome>(
        &self,
        mut result: R,
        safepoint: Safepoint,
    ) -> (R, Sibling) {
        // SAFETY: the task's borrow has ended, so its result is all that can point into its range.
        let sibling = unsafe { self.end_slowly(safepoint, result.as_roots()) };
        (result, sibling)
    }

    /// # Safety
    /// As for `Processor::end_scope`.
    unsafe fn end_slowly(&self, safepoint: Safepoint, roots: Roots<'_>) -> Sibling {
        self.check_innermost();
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_watched() && self.end_watched(roots.as_deref(), true) {
                return Sibling::None;
            }
            self.processor().end_scope(safepoint, roots)
        }
    }

    /// Ends a watched scope as a plain one would end, or with `!is_last` a step of one that keeps
    /// nothing. Declines if a profile has to be taken first, which needs a level.
    ///
    /// # Safety
    /// As for `end_slowly`.
    pub(super) unsafe fn end_watched(&self, roots: Option<&dyn Outcome>, is_last: bool) -> bool {
        let (processor, address) = (self.processor(), self.mark.get() & !WATCHED);
        let size = Bytes::of(processor.cursor.frontier().addr() - address);
        if roots.is_none() && processor.is_tip(size) {
            return false;
        }
        processor.with_listed_samples(|heap| {
            let samples = heap.watch.notes.last().expect("a watched scope has a note").samples;
            if roots.is_some() {
                let mark = Mark { chunks: heap.chunks.len(), open: heap.open, address };
                let range = (mark, samples, heap.remembered.len());
                // SAFETY: the caller's promise.
                unsafe { processor.probe(heap, range, roots) };
            } else {
                processor.forget_samples(&mut heap.watch, samples);
                processor.cursor.rewind(address);
            }
            if is_last {
                heap.watch.notes.pop();
                self.take_mark();
            }
        });
        true
    }

    /// Scopes end innermost first, unless a library has switched stacks in the middle of one.
    pub(super) fn check_innermost(&self) {
        let in_order = ptr::eq(self.processor().innermost.get(), self);
        AbortOnPanic::during(|| {
            assert!(in_order, "a scope ended while one inside it was suspended")
        });
    }

    /// Ends a scope whose body panicked.
    #[cold]
    pub(super) fn end_without_result(&self) -> Sibling {
        if self.is_plain() {
            self.end_latent(&Untraced(()));
            return Sibling::None;
        }
        self.end_written(Untraced(()), Safepoint::Exit).1
    }
}

struct EndOnUnwind<'a>(&'a Frame);

impl Drop for EndOnUnwind<'_> {
    #[cold]
    fn drop(&mut self) {
        self.0.end_without_result();
        self.0.leave();
    }
}
