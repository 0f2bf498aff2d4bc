//! How a busy worker is asked for work, or to stop for a moment.

use tallyheap_accounting::sync::AtomicU8;
use tallyheap_accounting::sync::Ordering::Relaxed;

/// Share the next fork.
const AT_FORK: u8 = 1;
/// Look for older forks at the next safepoint. It drops when there are none, so that a program
/// with nothing to share pays for one look and not for one at every safepoint.
const AT_SAFEPOINT: u8 = 2;
/// Stop for a [`Freeze`](super::Freeze). It changes only under the worker's handshake lock.
const STOP: u8 = 4;

/// A worker's request flags. Anyone raises them, and only their worker lowers them.
///
/// They carry no data, so every access is relaxed. The fences in `sleep` order them where a missed
/// change would matter.
#[derive(Default)]
pub struct Signal(AtomicU8);

impl Signal {
    /// Whether a fork has a request to answer.
    #[inline]
    pub fn at_fork(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    /// Whether a safepoint or a refill has.
    #[inline]
    pub fn at_safepoint(&self) -> bool {
        self.0.load(Relaxed) & (AT_SAFEPOINT | STOP) != 0
    }

    /// Whether the worker should call [`Worker::share_oldest`](super::Worker::share_oldest).
    pub fn wants_work(&self) -> bool {
        self.0.load(Relaxed) & AT_FORK != 0
    }

    /// Whether it should [lend](super::Freeze::lend) its state and take it back.
    pub fn wants_stop(&self) -> bool {
        self.0.load(Relaxed) & STOP != 0
    }

    /// Returns whether the request was there before.
    pub(super) fn set_stop(&self, wanted: bool) -> bool {
        if wanted {
            // No load comes first, because it would hide a race with the worker's load from loom.
            self.0.fetch_or(STOP, Relaxed) & STOP != 0
        } else {
            // Workers mostly resume without a request, and the load spares them a write.
            self.wants_stop() && self.0.fetch_and(!STOP, Relaxed) & STOP != 0
        }
    }

    pub(super) fn raise(&self) {
        if !self.wants_work() {
            self.0.fetch_or(AT_FORK | AT_SAFEPOINT, Relaxed);
        }
    }

    /// Makes the next safepoint look again, because private forks have come back into view.
    pub fn renew(&self) {
        if self.wants_work() {
            self.0.fetch_or(AT_SAFEPOINT, Relaxed);
        }
    }

    pub(super) fn lower(&self) {
        self.0.fetch_and(!(AT_FORK | AT_SAFEPOINT), Relaxed);
    }

    pub(super) fn nothing_to_share(&self) {
        if self.at_safepoint() {
            self.0.fetch_and(!AT_SAFEPOINT, Relaxed);
        }
    }
}
