//! A sound way to lend a pointer to whichever task asks, for as long as a call lasts. It stands for
//! any safe library that does so, such as an executor or a scoped thread-local.

use std::sync::RwLock;

use tallyheap::Task;

use super::objects::Held;

#[derive(Default)]
pub struct Desk(RwLock<Option<Held<'static>>>);

impl Desk {
    /// Offers `held` during `meanwhile`, unless something else is on offer.
    pub fn lend<R>(&self, t: &Task, held: Held<'_>, meanwhile: impl FnOnce() -> R) -> R {
        struct Withdraw<'a>(&'a Desk, &'a Task<'a>);
        impl Drop for Withdraw<'_> {
            fn drop(&mut self) {
                let desk = self.0;
                self.1.blocking(|| *desk.0.write().unwrap() = None);
            }
        }
        let _guard = self.0.try_write().ok().filter(|offer| offer.is_none()).map(|mut offer| {
            // SAFETY: the guard takes it back, and waits for all borrowers, before its lifetime ends.
            // They see it only with a lifetime that ends with their call.
            *offer = Some(unsafe { std::mem::transmute::<Held<'_>, Held<'static>>(held) });
            Withdraw(self, t)
        });
        meanwhile()
    }

    /// Shows `use_it` what is on offer, if anything is.
    pub fn borrow<R>(&self, use_it: impl FnOnce(Held<'_>) -> R) -> Option<R> {
        let offer = self.0.try_read().ok()?;
        offer.map(use_it)
    }
}
