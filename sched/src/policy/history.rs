//! What a heap remembers of its collections, in order to fill in a [`Situation`](super::Situation).
//! It is here so that the simulator runs the same code as the heap.

use tallyheap_accounting::Bytes;

use super::Past;

/// The collections of one loop.
#[derive(Clone, Copy, Debug, Default)]
pub struct LoopHistory {
    /// Its last collection of the whole range.
    pub whole: Past,
    /// Its last collection of the young part.
    pub young: Past,
    /// The last whole collection and the young ones since, as if they had been one.
    pub combined: Past,
}

impl LoopHistory {
    /// Notes a collection of the young part, which was the whole range if the old part `was_empty`.
    pub fn collected_young(&mut self, past: Past, was_empty: bool) {
        let Past { before, after, work } = self.combined;
        self.young = past;
        self.combined = Past::new(before + past.before, after + past.after, work + past.work);
        if was_empty {
            (self.whole, self.combined) = (past, past);
        }
    }

    /// Notes a collection of the whole range. It says nothing of how much young data survives, so
    /// the last figure for that fades, until a young collection seems worth trying again.
    pub fn collected_whole(&mut self, past: Past) {
        (self.whole, self.combined) = (past, past);
        self.young.after -= Bytes::new(self.young.after.get() / 8);
    }
}

/// What collections have found in scopes that were too small to be collected for their own sake.
///
/// Such scopes add up in their parents. Collecting one is a *probe* of how much survives in those of
/// its size. While probes free more than they copy, they go on. Otherwise what has been left over is
/// taken to be alive, and the next probe of that size waits until much more has been.
#[derive(Clone, Debug, Default)]
pub struct Probes(Vec<SizeClass>);

#[derive(Clone, Copy, Debug, Default)]
struct SizeClass {
    /// The leftover when probes last stopped paying.
    alive: u64,
    /// What the probes since then have freed, less their work.
    gain: u64,
}

impl Probes {
    /// The classes grow by a factor of four.
    fn class(&mut self, size: Bytes) -> &mut SizeClass {
        let index = (size.get() | 1).ilog2() as usize / 2;
        if self.0.len() <= index {
            self.0.resize(index + 1, SizeClass::default());
        }
        &mut self.0[index]
    }

    /// [`Situation::leftover`](super::Situation::leftover) for a scope of `size`, around which
    /// `leftover` bytes have been left in all.
    pub fn suspect(&mut self, size: Bytes, leftover: Bytes) -> Bytes {
        if leftover == Bytes::ZERO {
            return leftover;
        }
        let class = self.class(size);
        class.alive = class.alive.min(leftover.get());
        Bytes::new(leftover.get().saturating_sub(2 * class.alive))
    }

    /// Notes the collection of such a scope, and says whether the probes of its size still pay.
    pub fn note(&mut self, size: Bytes, leftover: Bytes, freed: Bytes, work: Bytes) -> bool {
        let class = self.class(size);
        let gain = (class.gain + freed.get()).checked_sub(work.get() + 1);
        *class = match gain {
            Some(gain) => SizeClass { alive: 0, gain },
            None => SizeClass { alive: leftover.get(), gain: 0 },
        };
        gain.is_some()
    }
}
