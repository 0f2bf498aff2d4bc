//! A fork at every node of a tree that does nothing else.

use std::hint::black_box;
use std::num::NonZero;

use tallyheap::Task;
use tallyheap_workloads::timing::{Bench, runtime};

use crate::rayon_pool;

const DEPTH: u32 = 22;

fn ours(t: &Task, depth: u32) -> u64 {
    if depth == 0 {
        return black_box(1);
    }
    let (a, b) = t.par(|t| t.keep(ours(t, depth - 1)), |t| t.keep(ours(t, depth - 1)));
    a + b
}

fn with_rayon(depth: u32) -> u64 {
    if depth == 0 {
        return black_box(1);
    }
    let (a, b) = rayon::join(|| with_rayon(depth - 1), || with_rayon(depth - 1));
    a + b
}

fn with_chili(scope: &mut chili::Scope<'_>, depth: u32) -> u64 {
    if depth == 0 {
        return black_box(1);
    }
    let (a, b) = scope.join(|s| with_chili(s, depth - 1), |s| with_chili(s, depth - 1));
    a + b
}

pub fn run() {
    for (name, threads) in [("par, never stolen", 1), ("par, 2 threads", 2)] {
        let (rt, pool) = (runtime(threads), rayon_pool(threads));
        let bench = Bench { name, operations: (1 << DEPTH) - 1, rounds: 21, target: Some(1.0) };
        bench.against(
            || rt.run(|t| ours(t, DEPTH)),
            "rayon::join",
            || pool.install(|| with_rayon(DEPTH)),
        );
        let config = chili::Config { thread_count: NonZero::new(threads), ..Default::default() };
        let pool = chili::ThreadPool::with_config(config);
        Bench { target: (threads == 1).then_some(2.0), ..bench }.against(
            || rt.run(|t| ours(t, DEPTH)),
            "chili",
            || with_chili(&mut pool.scope(), DEPTH),
        );
    }
}
