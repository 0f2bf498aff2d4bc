//! What the profiler sees of the heaps.
//!
//! Every object's header names its type, so a frozen heap can always be counted. While a recording
//! runs, a lowered limit sends some allocations to the slow path. The header of such a *sample*
//! points to a copy of its descriptor that also names its site, and its heap lists it.

mod aside;
mod census;
mod crew;
mod headers;
mod lane;
mod peak;
mod probe;
mod recording;
mod retainers;
mod sampling;
mod shelf;
mod snapshot;
mod view;
mod walk;
mod watch;

use tallyheap_accounting::Ledger;
use tallyheap_accounting::sync::Arc;
use tallyheap_profile::Profiler;
use tallyheap_sched::pool::{Freeze, Pool};

pub(crate) use aside::{Lent, blocking};
pub(crate) use census::Census;
pub(crate) use sampling::Sampling;
pub(crate) use shelf::{Shelf, Ticket};
pub(crate) use watch::{Lengths, Watch};

use crate::builder::Settings;
use crate::mutation::slot::Locks;
use crate::object::Descriptor;
use crate::task::Job;

/// The part of a runtime through which any thread can look at all its heaps. Each processor keeps
/// it alive.
pub(crate) struct Observatory {
    pub profiler: Profiler,
    pub freeze: Freeze<Lent>,
    pub shelf: Shelf,
    pub locks: Arc<Locks>,
    /// What the headers of samples and of labelled objects point to. Entries never move.
    descriptors: boxcar::Vec<Descriptor>,
    /// Held while a recording starts or stops.
    switch: std::sync::Mutex<()>,
    crew: crew::Crew,
}

impl Observatory {
    pub fn new(settings: &Settings, ledger: Ledger, pool: &Pool<Job>) -> Self {
        Self {
            profiler: Profiler::new(ledger, settings.chunk_size),
            freeze: Freeze::new(pool),
            shelf: Shelf::new(settings.procs),
            locks: Arc::new(Locks::new()),
            descriptors: boxcar::Vec::new(),
            switch: Default::default(),
            crew: crew::Crew::new(settings),
        }
    }
}
