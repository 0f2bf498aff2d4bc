//! A task: the handle through which a program allocates, and opens scopes.

mod alloc;
mod control;
mod fork;
mod iterate;
mod observed;
mod parallel;
mod scope;
mod sharing;
mod step;

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::panic::{Location, RefUnwindSafe};
use std::ptr::{self, NonNull};

pub(crate) use scope::{Outcome, Untraced};
pub(crate) use sharing::{Job, Sibling};

use tallyheap_accounting::purpose::Program;
use tallyheap_chunks::Bump;

use crate::processor::Processor;
use crate::types::relabel;
use crate::{At, Kept, Trace};

/// Where in the program's source a scope was opened or an object allocated.
pub(crate) type Site = &'static Location<'static>;

/// A bit that no address has.
const WATCHED: usize = 1 << 63;

/// One open scope, on the stack of the thread that runs it.
pub(crate) struct Frame {
    /// The processor's cursor, which of the open frames only the innermost has. So an allocation needs
    /// neither the processor nor a test of its own for a task that is suspended.
    bump: Cell<Option<Bump<'static, Program>>>,
    processor: NonNull<Processor>,
    /// Null for the outermost scope of a heap.
    pub parent: *const Frame,
    /// The frontier when the scope began, or zero once the heap has a level for it. `WATCHED` is
    /// added while the profiler has to see the scope end.
    mark: Cell<usize>,
    /// The second branch, if this scope is the first branch of a fork.
    pub sibling: Cell<Option<NonNull<fork::BranchHeader>>>,
    pub site: Site,
}

// SAFETY: a frame is reachable only inside a `Task`, which is neither `Send` nor `Sync`. These
// impls leave it to the task's marker to say so, which makes the compiler's error a useful one.
unsafe impl Sync for Frame {}
// SAFETY: as above.
unsafe impl Send for Frame {}

impl Frame {
    #[inline]
    pub fn is_latent(&self) -> bool {
        self.mark.get() != 0
    }

    /// Whether it is latent and not watched, and so can end on the fast path.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.mark.get().cast_signed() > 0
    }

    #[inline]
    pub fn is_watched(&self) -> bool {
        self.mark.get() & WATCHED != 0
    }

    pub fn watch(&self) {
        self.mark.set(self.mark.get() | WATCHED);
    }

    /// The mark of a plain scope. It is above all addresses for a watched one, and else zero.
    #[inline]
    pub fn mark(&self) -> usize {
        self.mark.get()
    }

    pub fn take_mark(&self) -> usize {
        self.mark.replace(0) & !WATCHED
    }

    /// Makes this new frame the innermost in place of `parent`, which must be its parent.
    #[inline]
    fn enter(&self, parent: &Self) {
        self.bump.set(parent.bump.take());
        self.processor().innermost.set(self);
    }

    /// Makes the parent the innermost again.
    #[inline]
    fn leave(&self) {
        self.processor().innermost.set(self.parent);
        // SAFETY: a scope ends before the call that opened it returns to the parent.
        if let Some(parent) = unsafe { self.parent.as_ref() } {
            parent.bump.set(self.bump.get());
        }
    }

    #[inline]
    fn processor(&self) -> &Processor {
        // SAFETY: the processor lies deeper on this thread's stack than any frame that names it.
        unsafe { self.processor.as_ref() }
    }
}

impl Processor {
    /// Suspends the innermost task, if there is one, and returns it. No task can act afterwards.
    #[inline]
    pub(crate) fn suspend(&self) -> *const Frame {
        let frame = self.innermost.replace(ptr::null());
        // SAFETY: the innermost frame is on this thread's stack.
        if let Some(frame) = unsafe { frame.as_ref() } {
            frame.bump.set(None);
        }
        frame
    }

    /// Makes `frame` the innermost, while there is none.
    ///
    /// # Safety
    /// It must be null, or a frame of this processor with no open scope inside it.
    #[inline]
    pub(crate) unsafe fn resume(&self, frame: *const Frame) {
        self.innermost.set(frame);
        // SAFETY: the caller's promise. The cursor outlives the processor's frames.
        unsafe {
            if let Some(frame) = frame.as_ref() {
                frame.bump.set(Some((*ptr::from_ref(&self.cursor)).bump()));
            }
        }
    }
}

/// The name of this trait appears in the error for a closure that uses an outer task.
trait UseTheTaskThatThisClosureIsGiven {}

/// The handle of one open scope. Everything that it allocates is valid for as long as it is
/// borrowed: the `'h` of `&'h Task`.
///
/// [`scope`](Self::scope), [`par`](Self::par) and [`iterate`](Self::iterate) hand their closures a
/// new task. When such a closure returns, only what it [keeps](Self::keep) survives. Allocation
/// itself never collects.
///
/// A task is suspended while a scope inside it is open. The compiler rejects the usual ways to use
/// it then, and every method panics on the others.
///
/// `'p` is the lifetime of the parent's objects, and can be left out.
pub struct Task<'p> {
    frame: Frame,
    parent: PhantomData<&'p ()>,
    not_sync: PhantomData<dyn UseTheTaskThatThisClosureIsGiven>,
}

/// A panic ends the scopes that it leaves, and the task is then as usable as before.
impl RefUnwindSafe for Task<'_> {}

impl Task<'_> {
    /// A latent scope that begins at the frontier. It is not yet the innermost.
    #[inline]
    fn new(processor: &Processor, parent: *const Frame, site: Site) -> Self {
        let mark = Cell::new(processor.cursor.frontier().addr());
        let (bump, sibling) = (Cell::new(None), Cell::new(None));
        let frame = Frame { bump, processor: processor.into(), parent, mark, sibling, site };
        Self { frame, parent: PhantomData, not_sync: PhantomData }
    }

    /// The processor, for a task that is about to act.
    #[inline]
    #[track_caller]
    pub(crate) fn processor(&self) -> &Processor {
        if self.frame.bump.get().is_none() {
            suspended();
        }
        self.frame.processor()
    }

    #[inline]
    pub(crate) fn frame(&self) -> &Frame {
        &self.frame
    }

    /// The number of the processor that runs this task. A task never changes processor.
    pub fn proc(&self) -> usize {
        self.frame.processor().worker.index()
    }

    /// Marks `value` as the result of this task's scope.
    #[inline]
    pub fn keep<'h, V: Trace + 'h>(&'h self, value: V) -> Kept<'h, V::Kind> {
        Kept::new(self.view(value))
    }

    /// Shortens the lifetime of `value` to this task's. The compiler does that by itself for a
    /// concrete type; generic code has to ask.
    #[inline]
    pub fn view<'h, V: Trace + 'h>(&'h self, value: V) -> At<'h, V> {
        // SAFETY: `V: 'h`, so its pointers are valid for `'h`.
        unsafe { relabel(value) }
    }
}

#[cold]
#[track_caller]
fn suspended() -> ! {
    panic!(
        "this task is suspended while a scope inside it is open: use the task that the closure is given"
    )
}

impl fmt::Debug for Task<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("proc", &self.proc()).field("scope", self.frame.site).finish()
    }
}
