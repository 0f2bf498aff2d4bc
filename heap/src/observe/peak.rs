//! Taking a profile when one is due.

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tallyheap_accounting::Bytes;
use tallyheap_profile::{Cause, Session};
use tallyheap_sched::pool::Patience;

use super::Observatory;
use super::walk::Classes;
use crate::heap::Heap;
use crate::processor::Processor;

/// A program that computes for long without a safepoint is delayed once for each such spell.
pub(super) const PATIENCE: Patience =
    Patience { deadline: Duration::from_millis(500), twice: false, is_cancelled: &|| false };

/// After a freeze that an absent processor made futile, the requester does not ask again for some
/// time, unless the heap grows by the factor.
#[derive(Clone, Copy)]
pub(super) struct Rest {
    until: Instant,
    below: Bytes,
}

impl Observatory {
    /// Freezes the runtime and takes a profile, unless the heap turns out not to need one. Returns
    /// false if that is because a processor was absent.
    pub(super) fn profile(&self, session: &Session, cause: Cause) -> bool {
        let is_settled = self.view(PATIENCE, |view| {
            let held = view.held();
            let Some(plan) = session.plan(cause, held) else { return view.absent.is_empty() };
            let (spans, classes) = (view.spans(), &mut Classes::new(&self.profiler));
            let census = plan.census.then(|| {
                let survey = view.census(&spans, classes, session);
                survey.finish(cause, &view.stats(), view.tables(), &view.absent)
            });
            let forest = plan.forest.then(|| view.retainers(&spans, classes, session.is_exact()));
            session.submit(held, census, forest.map(|forest| forest.finish()));
            true
        });
        session.flush();
        is_settled
    }
}

impl Processor {
    /// The recording, if it passes `test` and wants a profile for `cause`.
    #[inline]
    fn due(&self, cause: Cause, test: impl FnOnce(&Session) -> bool) -> Option<Arc<Session>> {
        let tools = self.sampling.is_on().then(|| self.sampling.tools.borrow())?;
        let session = tools.sampler.session().filter(|session| test(session))?;
        let held = self.journal.total_held();
        session.plan(cause, held)?;
        let is_resting = |rest: Rest| held < rest.below && Instant::now() < rest.until;
        (cause == Cause::Refusal || !self.sampling.rest.get().is_some_and(is_resting))
            .then(|| session.clone())
    }

    /// This processor must stand aside.
    fn profile(&self, session: &Session, cause: Cause) {
        let began = Instant::now();
        let rest = (!self.observatory.profile(session, cause)).then(|| Rest {
            until: Instant::now() + 20 * began.elapsed(),
            below: session.grown(self.journal.total_held()),
        });
        self.sampling.rest.set(rest);
    }

    /// Takes a profile if the heap has grown enough. A task must be acting.
    pub fn watch_growth(&self) {
        let has_grown = |session: &Session| session.has_grown(self.journal.total_held());
        if let Some(session) = self.due(Cause::Growth, has_grown) {
            self.stand_aside(|| self.profile(&session, Cause::Growth));
        }
    }

    #[inline]
    fn tip(&self, reclaiming: Bytes) -> Option<Arc<Session>> {
        self.due(Cause::Reclaim, |session| {
            session.note_local_peak(|| self.journal.total_held());
            session.is_large(reclaiming)
        })
    }

    /// Whether [`watch_tip`](Self::watch_tip) would take a profile.
    #[inline]
    pub fn is_tip(&self, reclaiming: Bytes) -> bool {
        self.tip(reclaiming).is_some()
    }

    /// Takes a profile if a spike is about to end. `heap` is the current one, and up to date.
    pub fn watch_tip(&self, heap: &mut Heap, reclaiming: Bytes) {
        if let Some(session) = self.tip(reclaiming) {
            self.profile_from(heap, &session, Cause::Reclaim);
        }
    }

    /// The same, when an allocation has been refused.
    pub fn watch_refusal(&self, heap: &mut Heap) {
        if let Some(session) = self.due(Cause::Refusal, |_| true) {
            self.profile_from(heap, &session, Cause::Refusal);
        }
    }

    /// Stands aside from inside `with_heap`, which aborts on a panic.
    #[cold]
    fn profile_from(&self, heap: &mut Heap, session: &Session, cause: Cause) {
        self.report(heap);
        self.lend(NonNull::from(&*heap));
        self.profile(session, cause);
        self.come_back();
    }
}
