//! The model of object sizes, the check of the books, and small programs to measure.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;
use std::time::{Duration, Instant};

use tallyheap::{Builder, Gc, Kept, Kind, Runtime, Stats, Task, Trace, Usage};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
pub const SMALL_CHUNK: usize = 4 * KIB;
pub const DEFAULT_CHUNK: usize = 64 * KIB;
pub const PROCS: [usize; 3] = [1, 2, 8];

/// How long to wait for what must happen. It only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The bytes of an object: a header, and the payload rounded up to a word.
pub const fn object_bytes(payload: usize) -> u64 {
    8 + (payload as u64).div_ceil(8) * 8
}

/// The bytes of a slice or a string, which also has a length.
pub const fn slice_bytes(payload: usize) -> u64 {
    8 + object_bytes(payload)
}

pub fn runtime(procs: usize) -> Runtime {
    Runtime::builder().procs(procs).build().unwrap()
}

pub fn small_chunks(procs: usize) -> Builder {
    Runtime::builder().procs(procs).chunk_size(SMALL_CHUNK)
}

/// A runtime that collects at every safepoint and poisons what it frees.
pub fn stressed(procs: usize) -> Runtime {
    small_chunks(procs).stress(true).build().unwrap()
}

/// A runtime with the default settings, whose scopes take the fast paths, and a stressed one.
pub fn plain_and_stressed(procs: usize) -> [Runtime; 2] {
    [runtime(procs), stressed(procs)]
}

/// Repeats `attempt` until it succeeds.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(complaint) => assert!(start.elapsed() < PATIENCE, "{complaint}"),
        }
        thread::sleep(Duration::from_millis(1));
    }
}

/// Checks the equations that hold while no processor is on a slow path.
pub fn equations(stats: &Stats) -> Result<(), String> {
    let require = |holds: bool, what: &str| match holds {
        true => Ok(()),
        false => Err(format!("expected {what}:\n{stats}")),
    };
    let adds_up = |u: &Usage| {
        u.heap_size == u.held + u.waste + u.stranded + u.open
            && u.mapped == u.heap_size + u.metadata + u.pooled
    };
    let nested = |u: &Usage| u.live <= u.held && u.survived <= u.condemned;
    let below_peaks = |u: &Usage| {
        u.held <= u.peak_held
            && u.live <= u.peak_live
            && u.heap_size <= u.peak_heap_size
            && u.waste <= u.peak_waste
            && u.metadata <= u.peak_metadata
            && u.mapped <= u.peak_mapped
    };
    require(stats.held + stats.reclaimed == stats.allocated, "held = allocated - reclaimed")?;
    require(adds_up(stats), "the parts of mapped to add up in total")?;
    require(stats.procs.iter().all(adds_up), "the parts of mapped to add up on each processor")?;
    require(stats.procs.iter().chain([&stats.total]).all(below_peaks), "no level above its peak")?;
    require(stats.procs.iter().chain([&stats.total]).all(nested), "no part above its whole")?;
    let shared_out: [fn(&Usage) -> u64; 11] = [
        |u| u.condemned.get(),
        |u| u.survived.get(),
        |u| u.live.get(),
        |u| u.heap_size.get(),
        |u| u.allocated.get(),
        |u| u.reclaimed.get(),
        |u| u.copied.get(),
        |u| u.held.get(),
        |u| u.waste.get(),
        |u| u.open.get(),
        |u| u.collections,
    ];
    let sums_agree =
        shared_out.iter().all(|of| stats.procs.iter().map(of).sum::<u64>() == of(stats));
    require(sums_agree, "the processors' figures to add up to the totals")
}

/// Checks a runtime whose runs have all ended, and which should have `allocated` so many bytes.
#[track_caller]
pub fn assert_books(rt: &Runtime, allocated: u64) -> Stats {
    let stats = rt.stats();
    assert_eq!(rt.bytes_allocated().get(), allocated, "bytes allocated");
    assert_eq!(stats.reclaimed.get(), allocated, "bytes reclaimed");
    for (proc, usage) in stats.procs.iter().enumerate() {
        assert_eq!(rt.bytes_allocated_of_proc(proc), Some(usage.allocated));
    }
    for usage in stats.procs.iter().chain([&stats.total]) {
        let in_heaps = [usage.held, usage.waste, usage.stranded, usage.open].map(u64::from);
        assert_eq!(in_heaps, [0; 4], "a heap outlived its run:\n{stats}");
    }
    // Idle workers go on to empty their pools and give memory back, which a reading can straddle.
    eventually(|| {
        let stats = rt.stats();
        equations(&stats).map(|()| stats)
    })
}

/// Checks that the runtime never mapped more than a few blocks for each processor.
#[track_caller]
pub fn assert_flat(stats: &Stats) {
    println!("peak mapped {} of {} allocated", stats.peak_mapped, stats.allocated);
    let limit = ((4 + 4 * stats.procs.len()) * MIB) as u64;
    assert!(stats.allocated.get() > 4 * limit, "too little was allocated to tell");
    assert!(stats.peak_mapped.get() <= limit, "memory grew:\n{stats}");
}

/// Calls `body` for each number below `steps`, each as one step of a loop.
pub fn repeat(t: &Task, steps: u64, mut body: impl Send + FnMut(&Task, u64)) {
    t.iterate(0u64, |t, n| {
        if n == steps {
            return t.done(());
        }
        body(t, n);
        t.again(n + 1)
    });
}

/// Runs a body that must panic, and returns the message.
#[track_caller]
pub fn panic_message<R>(body: impl FnOnce() -> R) -> String {
    let Err(payload) = panic::catch_unwind(AssertUnwindSafe(body)) else {
        panic!("expected a panic");
    };
    match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().expect("a message").to_string(),
    }
}

#[track_caller]
pub fn assert_panics<R>(expected: &str, body: impl FnOnce() -> R) {
    let message = panic_message(body);
    assert!(message.contains(expected), "expected {expected:?} in {message:?}");
}

/// Something that one thread waits for another to do.
#[derive(Default)]
pub struct Flag(AtomicBool);

impl Flag {
    pub fn set(&self) {
        // Pairs with the Acquire in `is_set`.
        self.0.store(true, Release);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Acquire)
    }

    /// Waits up to `limit`, and says whether the flag was set. Meanwhile the task passes
    /// safepoints, at which it shares its forks with idle processors.
    pub fn wait(&self, t: &Task, limit: Duration) -> bool {
        let start = Instant::now();
        while !self.is_set() && start.elapsed() < limit {
            t.scope(|t| t.keep(()));
            thread::yield_now();
        }
        self.is_set()
    }
}

/// `par`, with its second branch stolen if the runtime has a processor to do so.
pub fn par_apart<'h, A: Kind, B: Kind>(
    rt: &Runtime,
    t: &'h Task,
    first: impl Send + for<'c> FnOnce(&'c Task<'h>) -> Kept<'c, A>,
    second: impl Send + for<'c> FnOnce(&'c Task<'h>) -> Kept<'c, B>,
) -> (A::At<'h>, B::At<'h>) {
    let started = Flag::default();
    t.par(
        |t| {
            assert!(rt.procs() == 1 || started.wait(t, PATIENCE), "nobody stole the branch");
            first(t)
        },
        |t| {
            started.set();
            second(t)
        },
    )
}

/// The bytes of one call of [`litter`].
pub const LITTER: u64 = 1100 * slice_bytes(1000);

/// Allocates enough small dead objects to get a new scope collected when it ends.
pub fn litter(t: &Task) {
    let text = "~".repeat(1000);
    for _ in 0..1100 {
        t.alloc_str(&text);
    }
}

/// Text with a period of 89 bytes, which divides no size in the heap.
pub fn pattern(len: usize) -> String {
    let period: String = ('!'..).take(89).collect();
    let mut text = period.repeat(len.div_ceil(period.len()));
    text.truncate(len);
    text
}

#[derive(Trace)]
pub struct Link<'h> {
    pub value: u64,
    pub next: List<'h>,
}

pub type List<'h> = Option<Gc<'h, Link<'h>>>;

pub const LINK: u64 = object_bytes(16);

/// The list of `0..len`.
pub fn list<'h>(t: &'h Task, len: u64) -> List<'h> {
    (0..len).rev().fold(None, |next, value| Some(t.alloc(Link { value, next })))
}

pub fn values(list: List<'_>) -> impl Iterator<Item = u64> {
    std::iter::successors(list, |link| link.next).map(|link| link.value)
}

#[track_caller]
pub fn assert_list(list: List<'_>, len: u64) {
    assert!(values(list).eq(0..len), "the list is not 0..{len}");
}

#[derive(Trace)]
pub struct Tree<'h> {
    label: u64,
    children: [Option<Gc<'h, Tree<'h>>>; 2],
}

pub const fn tree_bytes(depth: u32) -> u64 {
    ((2 << depth) - 1) * object_bytes(24)
}

/// A full binary tree, built with a fork at every inner node.
pub fn tree<'h>(t: &'h Task, depth: u32) -> Gc<'h, Tree<'h>> {
    fn build<'h>(t: &'h Task, depth: u32, label: u64) -> Gc<'h, Tree<'h>> {
        if depth == 0 {
            return t.alloc(Tree { label, children: [None; 2] });
        }
        let (left, right) = t.par(
            |t| t.keep(build(t, depth - 1, 2 * label)),
            |t| t.keep(build(t, depth - 1, 2 * label + 1)),
        );
        t.alloc(Tree { label, children: [Some(left), Some(right)] })
    }
    build(t, depth, 1)
}

pub fn assert_tree(tree: Gc<'_, Tree<'_>>, depth: u32) {
    fn check(tree: &Tree<'_>, depth: u32, label: u64) {
        assert_eq!(tree.label, label);
        for (child, label) in tree.children.into_iter().zip(2 * label..) {
            assert_eq!(child.is_some(), depth > 0);
            child.inspect(|child| check(child, depth - 1, label));
        }
    }
    check(&tree, depth, 1);
}

/// Checks the books, and that the runtime can still fork, steal and collect.
#[track_caller]
pub fn assert_usable(rt: &Runtime, allocated: u64) {
    assert_books(rt, allocated);
    rt.run(|t| {
        let (left, right) = par_apart(
            rt,
            t,
            |t| t.keep(tree(t, 5)),
            |t| {
                litter(t);
                t.keep(list(t, 100))
            },
        );
        assert_tree(left, 5);
        assert_list(right, 100);
    });
    assert_books(rt, allocated + tree_bytes(5) + LITTER + 100 * LINK);
}
