//! What a runtime has counted so far.

use crate::wire::Malformed;
use crate::{Names, SiteId};

records! {
    /// Exact figures of one processor or of all, since the runtime began.
    #[derive(Copy)]
    pub struct Counters {
        /// Bytes of all objects.
        pub allocated: u64,
        /// Bytes of those that have not been freed.
        pub held: u64,
        /// The highest `held`.
        pub peak_held: u64,
        /// Memory taken from the system.
        pub mapped: u64,
        /// The highest `mapped`.
        pub peak_mapped: u64,
        /// Collections run.
        pub collections: u64,
        /// Time spent in them.
        pub collection_nanos: u64,
        /// Bytes that they copied.
        pub copied: u64,
        /// Branches taken from other processors.
        pub steals: u64,
    }

    /// What one site has allocated during the recording, estimated from its samples.
    #[derive(Copy)]
    pub struct SiteTotal {
        /// The site.
        pub site: SiteId,
        /// How many of its objects were sampled.
        pub samples: u64,
        /// Its objects.
        pub objects: u64,
        /// Their bytes.
        pub bytes: u64,
        /// The bytes that were reachable when their scope ended, or that survived a collection.
        pub outlived: u64,
        /// The bytes whose scope ended without anyone finding out whether they were reachable.
        pub unexamined: u64,
    }

    /// The objects of `2^bits` to `2^(bits + 1) - 1` bytes.
    #[derive(Copy)]
    pub struct SizeClass {
        /// Less than 64.
        pub bits: u32,
        /// Their number.
        pub objects: u64,
        /// Their bytes.
        pub bytes: u64,
    }

    /// The counters at one moment.
    pub struct Totals {
        /// The moment, in microseconds.
        pub micros: u64,
        /// The whole runtime's.
        pub total: Counters,
        /// Each processor's.
        pub procs: Vec<Counters>,
        /// By how many bytes the total's `peak_held` can be off. It is 0 if that is exact.
        pub peak_precision: u64,
        /// The sites that have samples, each once.
        pub sites: Vec<SiteTotal>,
        /// The sizes of all objects allocated, estimated from the samples.
        pub sizes: Vec<SizeClass>,
    }
}

impl Totals {
    pub(crate) fn check(&self, names: &Names) -> Result<(), Malformed> {
        self.sites.iter().try_for_each(|total| names.check_site(total.site))?;
        SizeClass::check(&self.sizes)
    }
}

impl SizeClass {
    pub(crate) fn check(sizes: &[Self]) -> Result<(), Malformed> {
        let valid = sizes.iter().all(|class| class.bits < u64::BITS);
        if valid { Ok(()) } else { Err("a size class is out of range") }
    }
}
