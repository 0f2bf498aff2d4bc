//! An allocation that was refused.

use std::any::Any;
use std::panic::{self, Location};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{error, fmt, thread};

use tallyheap_accounting::Bytes;

/// Why an allocation was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// It did not fit under this [heap limit](crate::Builder::heap_limit).
    HeapLimit(Bytes),
    /// The operating system had no memory for it.
    System,
    /// It went past this [budget](crate::Task::with_budget).
    Budget(Bytes),
}

/// An allocation that was refused.
///
/// It unwinds the tasks between the allocation and the call that returns it, as a panic does but
/// with no message, and skips the second branches of their forks that have not started.
/// For lack of memory, the run's other branches stop with the same error at their next chunk.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AllocError {
    /// What refused it.
    pub cause: Refusal,
    /// The size of the object.
    pub requested: Bytes,
    /// For a budget, what had been spent before. Otherwise, what all heaps took.
    pub used: Bytes,
    /// The allocation's place in the source.
    pub site: &'static Location<'static>,
    /// Where the innermost open scope began.
    pub scope: &'static Location<'static>,
}

impl fmt::Display for AllocError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cause, requested, used, site, scope } = self;
        write!(
            f,
            "cannot allocate {} bytes at {site}, in the scope opened at {scope}: ",
            requested.get()
        )?;
        match cause {
            Refusal::HeapLimit(limit) => {
                write!(f, "out of memory, with {used} in use under a heap limit of {limit}")
            }
            Refusal::System => {
                write!(f, "out of memory: the system refused it, with {used} in use")
            }
            Refusal::Budget(budget) => write!(f, "{used} of a budget of {budget} are spent"),
        }
    }
}

impl error::Error for AllocError {}

/// The payload with which an [`AllocError`] unwinds.
pub(crate) struct Unwinding {
    error: Arc<AllocError>,
    /// The address of the budget that refused it, or zero.
    budget: usize,
}

/// Stops the other branches of a run while one of them unwinds for lack of memory. They would
/// only fill what it frees. The alarm ends when the payloads have been caught and dropped.
#[derive(Default)]
pub(crate) struct Alarm(Mutex<Weak<AllocError>>);

impl Alarm {
    /// Sounds the alarm.
    pub fn raise(&self, error: AllocError) -> Unwinding {
        let error = Arc::new(error);
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Arc::downgrade(&error);
        Unwinding { error, budget: 0 }
    }

    /// The error that another branch is unwinding with.
    pub fn sounding(&self) -> Option<Unwinding> {
        let error = self.0.lock().unwrap_or_else(PoisonError::into_inner).upgrade()?;
        Some(Unwinding { error, budget: 0 })
    }
}

impl Unwinding {
    pub fn over_budget(error: AllocError, budget: usize) -> Self {
        Self { error: Arc::new(error), budget }
    }

    pub fn raise(self) -> ! {
        panic::resume_unwind(Box::new(self))
    }

    /// Turns the refusal by `budget` into an error, and continues any other panic.
    pub fn catch<R>(result: thread::Result<R>, budget: usize) -> Result<R, AllocError> {
        result.map_err(|payload: Box<dyn Any + Send>| match payload.downcast::<Self>() {
            Ok(unwinding) if unwinding.budget == budget => Arc::unwrap_or_clone(unwinding.error),
            Ok(other) => panic::resume_unwind(other),
            Err(payload) => panic::resume_unwind(payload),
        })
    }
}
