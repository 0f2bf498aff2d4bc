//! What a frontier moves for. The purpose is a type, and picks the counter.

mod sealed {
    pub trait Sealed {
        const INDEX: usize;
    }
}

pub(crate) use sealed::Sealed;

pub(crate) const COUNT: usize = 4;

/// One of the four types in this module.
pub trait Purpose: Sealed {}

macro_rules! purposes {
    ($($(#[$doc:meta])* $name:ident = $index:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub enum $name {}
        impl Sealed for $name {
            const INDEX: usize = $index;
        }
        impl Purpose for $name {}
    )*};
}

purposes! {
    /// The program's objects. Only these count as allocated and reclaimed.
    Program = 0;
    /// What a runtime allocates on the program's behalf, such as stacks and thread records.
    Runtime = 1;
    /// The collector's copies.
    Copies = 2;
    /// Bookkeeping, such as work lists and remembered sets.
    Metadata = 3;
}
