//! How an idle worker asks a busy one for work.

use tallyheap_accounting::sync::AtomicU8;
use tallyheap_accounting::sync::Ordering::Relaxed;

/// Share the next fork.
const AT_FORK: u8 = 1;
/// Look for older forks at the next safepoint. It drops when there are none, so that a program
/// with nothing to share pays for one look and not for one at every safepoint.
const AT_SAFEPOINT: u8 = 2;

/// A worker's request flags. Anyone raises them, and only their worker lowers them.
///
/// They carry no data, so every access is relaxed. The fences in `sleep` order them where a missed
/// change would matter.
#[derive(Default)]
pub struct Signal(AtomicU8);

impl Signal {
    /// Whether a fork should call [`Worker::share_oldest`](super::Worker::share_oldest).
    #[inline]
    pub fn at_fork(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    /// Whether a safepoint or a refill should.
    #[inline]
    pub fn at_safepoint(&self) -> bool {
        self.0.load(Relaxed) & AT_SAFEPOINT != 0
    }

    pub(super) fn raise(&self) {
        if !self.at_fork() {
            self.0.fetch_or(AT_FORK | AT_SAFEPOINT, Relaxed);
        }
    }

    /// Makes the next safepoint look again, because private forks have come back into view.
    pub fn renew(&self) {
        if self.at_fork() {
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
