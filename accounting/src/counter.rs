//! The writing end of one processor's counter for one purpose.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use crossbeam_utils::CachePadded;

use crate::Bytes;
use crate::account::Account;
use crate::purpose::{Program, Purpose, Sealed};
use crate::sync::Arc;
use crate::sync::Ordering::Relaxed;

/// The only writer of one processor's counter for the purpose `P`.
///
/// It is neither `Clone` nor `Sync`, which is why it can count with plain stores.
pub struct Counter<P> {
    account: Arc<CachePadded<Account>>,
    single_writer: PhantomData<Cell<P>>,
}

impl<P: Purpose> Counter<P> {
    pub(crate) fn new(account: Arc<CachePadded<Account>>) -> Self {
        Self { account, single_writer: PhantomData }
    }

    /// The bytes counted so far. It never decreases.
    #[inline]
    pub fn advanced(&self) -> Bytes {
        Bytes::new(self.account.advanced[P::INDEX].get())
    }

    /// The bytes given back so far.
    #[doc(hidden)]
    #[inline]
    pub fn retreated(&self) -> Bytes {
        Bytes::new(self.account.retreated[P::INDEX].get())
    }

    /// Counts `bytes`.
    #[inline]
    pub fn advance(&self, bytes: Bytes) {
        self.account.advanced[P::INDEX].add(bytes.get());
    }

    #[doc(hidden)]
    #[inline]
    pub fn bump_state(&self) -> BumpState<'_, P> {
        BumpState { account: &self.account, single_writer: PhantomData }
    }

    /// Raises the count to `count`, and returns by how much. `None` if it is higher already.
    #[inline]
    pub fn advance_to(&self, count: i64) -> Option<Bytes> {
        let word = &self.account.advanced[P::INDEX];
        let before = word.get().cast_signed();
        (before <= count).then(|| {
            word.set(count.cast_unsigned());
            Bytes::new(count.wrapping_sub(before).cast_unsigned())
        })
    }

    /// Counts `bytes` as given back, whichever processor counted them first. For [`Program`], and
    /// for no other purpose, these are reclaimed bytes.
    #[inline]
    pub fn retreat(&self, bytes: Bytes) {
        if P::INDEX == Program::INDEX {
            self.account.before_reclaiming();
        }
        self.account.retreated[P::INDEX].debit(bytes.get());
    }
}

/// A counter, and the limit and the bias with which a cursor turns it into a frontier. They lie
/// side by side so that an allocation reaches all three through one pointer.
pub struct BumpState<'a, P> {
    account: &'a Account,
    single_writer: PhantomData<&'a Cell<P>>,
}

impl<P> Clone for BumpState<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for BumpState<'_, P> {}

impl<P: Purpose> BumpState<'_, P> {
    /// Counts `bytes` unless the count would pass the limit, and returns the count from before.
    #[inline]
    pub fn advance(self, bytes: Bytes) -> Option<Bytes> {
        let word = &self.account.advanced[P::INDEX];
        let before = word.get();
        // No count reaches 2^63, so this cannot wrap. For a size that is known, the test costs nothing.
        let after = before + i64::try_from(bytes.get()).ok()?.unsigned_abs();
        (after <= self.limit().get()).then(|| {
            word.set(after);
            Bytes::new(before)
        })
    }

    /// The count that `advance` will not pass.
    #[inline]
    pub fn limit(self) -> Bytes {
        Bytes::new(self.account.limit[P::INDEX].get())
    }

    /// Replaces the limit.
    #[inline]
    pub fn set_limit(self, limit: Bytes) {
        self.account.limit[P::INDEX].set(limit.get());
    }

    /// The frontier minus the count, wrapping.
    #[inline]
    pub fn bias(self) -> *mut u8 {
        self.account.bias[P::INDEX].load(Relaxed)
    }

    /// Replaces the bias.
    #[inline]
    pub fn set_bias(self, bias: *mut u8) {
        self.account.bias[P::INDEX].store(bias, Relaxed);
    }
}

impl<P: Purpose> fmt::Debug for Counter<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Counter").field(&self.advanced()).finish()
    }
}
