//! What a strip has done to a trace.

/// The most [`Reduction`]s in a file.
pub const MAX_REDUCTIONS: usize = 256;

choice! {
    /// How the bytes that a site holds in the course of an interval become one level.
    pub enum Combine {
        /// Their highest, so that no spike is lost.
        Max = 0,
        /// Their mean over time.
        Mean = 1,
    }
}

records! {
    /// Some allocations, none of them synthetic.
    #[derive(Copy)]
    pub struct Portion {
        /// Their number.
        pub allocations: u64,
        /// The sum of their weights.
        pub weight: u64,
    }

    /// One strip that a trace has been through. The figures are of that strip's own input.
    #[derive(Copy)]
    pub struct Reduction {
        /// The allocations that lived at least this long were kept.
        pub threshold_micros: Option<u64>,
        /// With this, which is never 0, the removed allocations were merged into synthetic ones.
        /// Without it they left nothing.
        pub interval_micros: Option<u64>,
        /// How they were merged.
        pub combine: Combine,
        /// The time of the last birth of an object. What was alive just after it was kept.
        pub end_micros: u64,
        /// The allocations that stayed.
        pub kept: Portion,
        /// Those that did not.
        pub removed: Portion,
        /// How many readings, collections and steals were thinned out.
        pub thinned: u64,
        /// Whether the input was cut off or damaged, or came from a file that was.
        pub incomplete: bool,
    }
}

impl Reduction {
    /// `room` is how many more the file may have, and becomes one less.
    pub(crate) fn check(&self, room: &mut usize) -> Result<(), crate::wire::Malformed> {
        *room = room.checked_sub(1).ok_or("it is a reduction too many, or out of place")?;
        if self.interval_micros == Some(0) { Err("its interval is 0") } else { Ok(()) }
    }
}
