//! An allocation that was refused.

use std::any::Any;
use std::panic::{self, Location};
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
    pub error: AllocError,
    /// The address of the budget that refused it, or zero.
    pub budget: usize,
}

impl Unwinding {
    pub fn raise(self) -> ! {
        panic::resume_unwind(Box::new(self))
    }

    /// Turns the refusal by `budget` into an error, and continues any other panic.
    pub fn catch<R>(result: thread::Result<R>, budget: usize) -> Result<R, AllocError> {
        result.map_err(|payload: Box<dyn Any + Send>| match payload.downcast::<Self>() {
            Ok(unwinding) if unwinding.budget == budget => unwinding.error,
            Ok(other) => panic::resume_unwind(other),
            Err(payload) => panic::resume_unwind(payload),
        })
    }
}
