//! A bound on what a computation and all its branches allocate.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tallyheap_accounting::Bytes;

/// A processor charges its allocations at least once a chunk, so each sees all of its own and all
/// but a chunk of each other's.
pub(crate) struct Budget {
    limit: Bytes,
    spent: AtomicU64,
    /// The budget of a scope further out, which is charged too.
    outer: Option<Arc<Budget>>,
}

impl Budget {
    pub fn new(limit: Bytes, outer: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { limit, spent: AtomicU64::new(0), outer })
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |budget| budget.outer.as_deref())
    }

    pub fn limit(&self) -> Bytes {
        self.limit
    }

    pub fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub fn spent(&self) -> Bytes {
        Bytes::new(self.spent.load(Relaxed))
    }

    pub fn charge(&self, bytes: Bytes) {
        if bytes > Bytes::ZERO {
            self.chain().for_each(|budget| _ = budget.spent.fetch_add(bytes.get(), Relaxed));
        }
    }

    fn left(&self) -> Bytes {
        self.limit - self.spent().min(self.limit)
    }

    /// What can be spent before one of the budgets is exceeded.
    pub fn least_left(&self) -> Bytes {
        self.chain().map(Self::left).min().unwrap_or_default()
    }

    /// The outermost budget that has no room for `bytes`.
    pub fn refusing(&self, bytes: Bytes) -> Option<&Self> {
        self.chain().filter(|budget| budget.left() < bytes).last()
    }
}
