//! How a busy worker is asked for work, to take a job from outside, or to stop for a moment.

use tallyheap_accounting::sync::AtomicU32;
use tallyheap_accounting::sync::Ordering::Relaxed;

/// Share whatever is private. The signal is *up* while this is set.
const WORK: u32 = 1;
/// Look for older forks at the next safepoint. It drops when there are none, so that a program
/// with nothing to share pays for one look and not for one at every safepoint.
const AT_SAFEPOINT: u32 = 2;
/// Stop for a [`Freeze`](super::Freeze). It changes only under the worker's handshake lock.
const STOP: u32 = 4;
/// A job from outside has waited for a while, and no worker is idle.
const CALLER: u32 = 8;
/// The other bits each ask to share at the next fork of one class. All are set while `WORK` is.
const CLASSES: u32 = !0 << 4;

/// The forks that share one bit of a [`Signal`], and one reserve of tokens. It is kept as the flags
/// that such a fork answers, so that a loop can test them without working them out again.
#[derive(Clone, Copy, PartialEq)]
pub struct ForkClass(u32);

impl ForkClass {
    pub(super) const COUNT: usize = CLASSES.count_ones() as usize;

    /// The class of a fork on this line of the source. It is a constant where the fork is inlined.
    #[inline]
    pub fn of_line(line: u32) -> Self {
        Self(1 << (CLASSES.trailing_zeros() + line % Self::COUNT as u32) | STOP | CALLER)
    }

    pub(super) fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u32).map(Self::of_line)
    }

    pub(super) fn index(self) -> usize {
        (self.bit().trailing_zeros() - CLASSES.trailing_zeros()) as usize
    }

    #[inline]
    fn bit(self) -> u32 {
        self.0 & CLASSES
    }
}

/// A worker's request flags. Anyone raises them, and only their worker lowers them.
///
/// They carry no data, so every access is relaxed. The fences in `sleep` order them where a missed
/// change would matter.
#[derive(Default)]
pub struct Signal(AtomicU32);

impl Signal {
    #[inline]
    fn has_any(&self, flags: u32) -> bool {
        self.0.load(Relaxed) & flags != 0
    }

    /// Whether a fork of this class has a request to answer.
    #[inline]
    pub fn at_fork(&self, class: ForkClass) -> bool {
        self.has_any(class.0)
    }

    /// Whether a safepoint or a refill has.
    #[inline]
    pub fn at_safepoint(&self) -> bool {
        self.has_any(AT_SAFEPOINT | STOP)
    }

    /// Whether the worker should call [`Worker::share_oldest`](super::Worker::share_oldest) at a
    /// fork of this class, or else at a safepoint.
    pub fn wants_work(&self, fork: Option<ForkClass>) -> bool {
        self.has_any(fork.map_or(WORK, ForkClass::bit))
    }

    /// Whether it should [lend](super::Freeze::lend) its state and take it back.
    pub fn wants_stop(&self) -> bool {
        self.has_any(STOP)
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

    pub(super) fn has_caller(&self) -> bool {
        self.has_any(CALLER)
    }

    pub(super) fn announce_caller(&self) {
        self.0.fetch_or(CALLER, Relaxed);
    }

    /// Lowers the request, and returns whether there was one.
    pub(super) fn take_caller(&self) -> bool {
        self.has_caller() && self.0.fetch_and(!CALLER, Relaxed) & CALLER != 0
    }

    pub(super) fn raise(&self) {
        if !self.has_any(WORK) {
            self.0.fetch_or(WORK | AT_SAFEPOINT | CLASSES, Relaxed);
        }
    }

    /// Makes the next safepoint look again, because private forks have come back into view.
    pub fn renew(&self) {
        if self.has_any(WORK) {
            self.0.fetch_or(AT_SAFEPOINT, Relaxed);
        }
    }

    /// Stops the sharing at safepoints, and at the forks of these classes.
    pub(super) fn lower(&self, classes: impl Iterator<Item = ForkClass>) {
        let flags = classes.fold(WORK | AT_SAFEPOINT, |flags, class| flags | class.bit());
        self.0.fetch_and(!flags, Relaxed);
    }

    pub(super) fn nothing_to_share(&self) {
        if self.at_safepoint() {
            self.0.fetch_and(!AT_SAFEPOINT, Relaxed);
        }
    }
}
