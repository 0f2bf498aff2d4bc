//! A parallel map over a range of indices, with an associative merge of neighbouring results.
//!
//! The range is halved by forks down to short runs, and each run is a loop with a safepoint after
//! every index. The split depends on the length alone, so results and counts do not depend on the
//! number of processors.
//!
//! Branches that read each other's objects pin them until they join, which could be at the very end.
//! So a fold that has pinned goes in *waves*: once it has left enough behind, its branches take no
//! more blocks of indices and join, the loop passes a safepoint, and the next wave takes up what is still to do.

use std::marker::PhantomData;
use std::ops::Range;
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crossbeam_utils::CachePadded;
use tallyheap_accounting::Bytes;

use super::Task;
use super::fork::ForkSite;
use crate::object::{Relocator, RootSet, Visitor};
use crate::scope::Pace;

/// A range is cut into at least this many runs, if it has as many indices.
const RUNS: usize = 1024;
/// The longest run. It makes the cost of a fork vanish beside the cheapest body.
const LONGEST_RUN: usize = 256;
/// The fewest indices that a wave takes or leaves together, so that waves cost short runs next to nothing.
const LEAST_BLOCK: usize = 16;
/// What a wave may leave behind for each processor, if that is more than the loop holds.
const WAVE: u64 = 2 << 20;

/// How far the fold over some range has got.
enum Progress<R> {
    Done(R),
    Untouched,
    /// That of each half, of which at least one is not done.
    Halves(Box<(Self, Self)>),
}

/// This is apart so that the test of a finished result can be inlined, and be a constant.
#[cold]
fn any_has_pointers<R: RootSet>(halves: &(Progress<R>, Progress<R>)) -> bool {
    halves.0.has_pointers() || halves.1.has_pointers()
}

// SAFETY: it goes through every result.
unsafe impl<R: RootSet> RootSet for Progress<R> {
    #[inline]
    fn has_pointers(&self) -> bool {
        match self {
            Self::Done(result) => result.has_pointers(),
            Self::Untouched => false,
            Self::Halves(halves) => any_has_pointers(halves),
        }
    }

    fn relocate(&mut self, relocator: &mut Relocator<'_>) {
        match self {
            Self::Done(result) => result.relocate(relocator),
            Self::Untouched => {}
            Self::Halves(halves) => {
                [&mut halves.0, &mut halves.1].into_iter().for_each(|half| half.relocate(relocator))
            }
        }
    }

    fn visit(&self, visitor: &mut Visitor<'_>) {
        match self {
            Self::Done(result) => result.visit(visitor),
            Self::Untouched => {}
            Self::Halves(halves) => {
                [&halves.0, &halves.1].into_iter().for_each(|half| half.visit(visitor))
            }
        }
    }
}

/// What the blocks of one wave have left behind. The flags only steer the schedule and guard no data,
/// so every access is relaxed.
#[derive(Default)]
struct Wave {
    is_over: AtomicBool,
    has_pins: AtomicBool,
    /// What the loop held when the wave began.
    held: u64,
    left: CachePadded<AtomicU64>,
}

impl Wave {
    #[cold]
    fn note(&self, task: &Task<'_>, (bytes, has_pins): (Bytes, bool)) {
        if has_pins && !self.has_pins.load(Relaxed) {
            self.has_pins.store(true, Relaxed);
        }
        let most = self.held.max(WAVE * task.processor().world().settings().procs as u64);
        if self.has_pins.load(Relaxed) && self.left.fetch_add(bytes.get(), Relaxed) >= most {
            self.is_over.store(true, Relaxed);
        }
    }
}

struct Fold<M, C, R> {
    site: ForkSite,
    run: usize,
    map: M,
    merge: C,
    wave: Wave,
    result: PhantomData<fn() -> R>,
}

impl<'h, R, M, C> Fold<M, C, R>
where
    R: RootSet + Send,
    M: Sync + Fn(&Task<'h>, usize) -> R,
    C: Sync + Fn(&Task<'h>, R, R) -> R,
{
    /// Folds a block. `task` must have allocated nothing that is still in use, and `range` must not be
    /// empty.
    fn over(&self, task: &Task<'h>, Range { start, end }: Range<usize>) -> R {
        if end - start > self.run {
            let middle = start.midpoint(end);
            let (a, b) = task.fork(
                self.site,
                |t| self.over(t, start..middle),
                |t| self.over(t, middle..end),
            );
            return (self.merge)(task, a, b);
        }
        let mut pace = Pace::default();
        let mut result = (self.map)(task, start);
        for index in start + 1..end {
            result = task.frame.end_step(result, &mut pace);
            result = (self.merge)(task, result, (self.map)(task, index));
        }
        result
    }

    /// The same for any range, as far as this wave gets.
    fn begin(&self, task: &Task<'h>, Range { start, end }: Range<usize>) -> Progress<R> {
        if self.wave.is_over.load(Relaxed) {
            return Progress::Untouched;
        } else if end - start > self.run.max(LEAST_BLOCK) {
            let middle = start.midpoint(end);
            let halves = task.fork(
                self.site,
                |t| self.begin(t, start..middle),
                |t| self.begin(t, middle..end),
            );
            return self.combine(task, halves);
        }
        let barriers = task.frame.barrier_counts();
        let result = self.over(task, start..end);
        if let Some(left) = task.frame.left_behind(barriers, result.has_pointers()) {
            self.wave.note(task, left);
        }
        Progress::Done(result)
    }

    /// Goes on from the `progress` of earlier waves. Its results lie outside the scopes that this
    /// opens, so they stay put. If it is `Untouched`, `task` must be as for `begin`.
    #[cold]
    fn resume(&self, task: &Task<'h>, range: Range<usize>, progress: Progress<R>) -> Progress<R> {
        let Progress::Halves(halves) = progress else {
            return if let Progress::Done(_) = progress {
                progress
            } else {
                self.begin(task, range)
            };
        };
        let middle = range.start.midpoint(range.end);
        let first = |t: &Task<'h>, half| self.resume(t, range.start..middle, half);
        let second = |t: &Task<'h>, half| self.resume(t, middle..range.end, half);
        let halves = match *halves {
            (a @ Progress::Done(_), b) => (a, task.enclose(self.site.0, |t| second(t, b))),
            (a, b @ Progress::Done(_)) => (task.enclose(self.site.0, |t| first(t, a)), b),
            (a, b) => task.fork(self.site, |t| first(t, a), |t| second(t, b)),
        };
        self.combine(task, halves)
    }

    #[inline]
    fn combine(&self, task: &Task<'h>, halves: (Progress<R>, Progress<R>)) -> Progress<R> {
        match halves {
            (Progress::Done(a), Progress::Done(b)) => Progress::Done((self.merge)(task, a, b)),
            halves => Progress::Halves(Box::new(halves)),
        }
    }
}

impl Task<'_> {
    /// Merges what `map` returns for each index. `None` if the range is empty.
    #[track_caller]
    pub(super) fn fold<'h, R: RootSet + Send>(
        &'h self,
        range: Range<usize>,
        map: impl Sync + Fn(&Task<'h>, usize) -> R,
        merge: impl Sync + Fn(&Task<'h>, R, R) -> R,
    ) -> Option<R> {
        let (site, run) = (Location::caller(), (range.len() / RUNS).clamp(1, LONGEST_RUN));
        let mut fold = Fold {
            site: ForkSite::at(site),
            run,
            map,
            merge,
            wave: Wave::default(),
            result: PhantomData,
        };
        let waves = |task: &Task<'h>| {
            let mut progress = fold.begin(task, range.clone());
            loop {
                if let Progress::Done(result) = progress {
                    return result;
                }
                progress = task.frame.end_step(progress, &mut Pace::default());
                fold.wave = Wave { held: task.frame.held().get(), ..Wave::default() };
                progress = fold.resume(task, range.clone(), progress);
            }
        };
        (!range.is_empty()).then(|| self.enclose(site, waves))
    }
}
