//! The lists that a heap keeps beside its chunks.
//!
//! Each list grows at its end, as the space does, so the entries of a range are those after its
//! mark. To add a table, implement [`SideTable`] in a new file and name it in the list below.

mod finalizers;
mod pins;
mod remembered;
mod samples;

pub(crate) use finalizers::{Finalizer, Finalizers};
pub(crate) use pins::Pins;
pub(crate) use remembered::{Remembered, SlotId};
pub(crate) use samples::{Sample, SampleMark, Samples};

use crate::space::{self, Position};

pub(crate) trait SideTable: Default {
    /// Where a range's part of the table begins.
    type Mark: Copy;

    /// The start of a part that is still empty.
    fn mark(&self) -> Self::Mark;

    /// Drops the part of a range that is about to be freed whole.
    ///
    /// # Safety
    /// The range's objects must be intact, and nothing may use them again.
    unsafe fn truncate(&mut self, from: Self::Mark);

    /// Adds the table of a joined heap to the innermost part.
    fn append(&mut self, other: Self);

    /// Follows the range's listed objects to their copies, and drops the dead ones. A table that
    /// lists no objects of the range has nothing to do.
    ///
    /// # Safety
    /// A collection must have traced the range, and not yet have released it.
    unsafe fn update_after_tracing(&mut self, _from: Self::Mark) {}

    /// The bytes that count as the runtime's metadata.
    fn size(&self) -> usize;
}

/// Defines [`Tables`], which is a table made of these, and its mark.
macro_rules! side_tables {
    ($($name:ident: $table:ty),*) => {
        #[derive(Default)]
        pub(crate) struct Tables { $(pub $name: $table),* }

        #[derive(Clone, Copy)]
        pub(crate) struct Marks { $(pub $name: <$table as SideTable>::Mark),* }

        impl SideTable for Tables {
            type Mark = Marks;

            fn mark(&self) -> Marks {
                Marks { $($name: self.$name.mark()),* }
            }

            unsafe fn truncate(&mut self, from: Marks) {
                // SAFETY: each table has the same contract as this call.
                unsafe { $(self.$name.truncate(from.$name);)* }
            }

            fn append(&mut self, other: Self) {
                $(self.$name.append(other.$name);)*
            }

            unsafe fn update_after_tracing(&mut self, from: Marks) {
                // SAFETY: as in `truncate`.
                unsafe { $(self.$name.update_after_tracing(from.$name);)* }
            }

            fn size(&self) -> usize {
                0 $(+ self.$name.size())*
            }
        }
    };
}

side_tables!(remembered: Remembered, pins: Pins, finalizers: Finalizers, samples: Samples);

/// Where a range begins, in the space and in each table.
#[derive(Clone, Copy)]
pub(crate) struct RangeStart {
    pub space: space::Mark,
    pub tables: Marks,
}

impl RangeStart {
    #[inline]
    pub fn position(&self) -> Position {
        self.space.position()
    }
}
