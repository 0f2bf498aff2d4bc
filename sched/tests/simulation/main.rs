//! The policies on simulated workloads. These check the bounds that `docs/scheduling.md` states.

mod loops;
mod scopes;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tallyheap_accounting::Bytes;
use tallyheap_sched::policy::{Action, Balanced, Limit, Maple, Past, Policy, Safepoint, Situation};

use loops::{SHAPES, STEP, Shape, Workload};
use scopes::Scope;

const MIB: u64 = 1 << 20;

fn workloads(most_procs: u64) -> impl Strategy<Value = Workload> {
    (select(&SHAPES[..]), 0..64 * MIB, 0..=100u64, any::<bool>(), 1..=most_procs).prop_map(
        |(shape, live, kept_percent, is_linked, procs)| Workload {
            shape,
            live,
            kept_percent,
            is_linked,
            steps: 100_000 / procs,
            procs,
        },
    )
}

fn slacks() -> impl Strategy<Value = f64> {
    select(&[0.25, 0.5, 1.0, 2.0, 8.0][..])
}

fn trees() -> impl Strategy<Value = Scope> {
    let scope = |children| {
        (children, 0..2 * MIB, prop_oneof![Just(100u64), 0..=100u64]).prop_map(
            |(children, allocates, kept_percent)| Scope { children, allocates, kept_percent },
        )
    };
    scope(Just(Vec::new()).boxed())
        .prop_recursive(10, 2000, 3, move |inner| scope(prop::collection::vec(inner, 1..5).boxed()))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn loops_keep_to_the_space_and_work_bounds(workload in workloads(256), k in slacks()) {
        let outcome = loops::simulate(&Balanced::with_slack(k).unwrap(), workload, None);
        let (live, procs) = (workload.live as f64, workload.procs as f64);
        let space = (2.0 + 2.0 * k) * live + procs * (2.0 * k * MIB as f64 + 2.0 * STEP as f64) + 2.0 * k * MIB as f64;
        prop_assert!(outcome.peak as f64 <= space, "{outcome:?}");
        prop_assert!(outcome.work as f64 <= (1.0 + 1.0 / k) * workload.allocated() as f64 + 2.0 * live, "{outcome:?}");
    }

    #[test]
    fn loops_fit_under_the_recommended_limit_without_thrashing(workload in workloads(8)) {
        let limit = workload.live * 5 / 2 + 16 * MIB;
        let outcome = loops::simulate(&Balanced::default(), workload, Some(limit));
        prop_assert!(outcome.peak <= limit, "{outcome:?}");
        prop_assert!(outcome.work <= 16 * workload.allocated(), "{outcome:?}");
    }

    #[test]
    fn a_limit_that_is_too_tight_causes_no_endless_collecting(workload in workloads(8), tenths in 1..25u64) {
        let outcome = loops::simulate(&Balanced::default(), workload, Some(workload.live * tenths / 10));
        prop_assert!(outcome.work <= 16 * workload.allocated() + 2 * workload.live, "{outcome:?}");
        prop_assert!(outcome.collections <= workload.allocated() / (128 << 10) + workload.allocated() / (4 * MIB), "{outcome:?}");
    }

    #[test]
    fn scopes_keep_to_the_space_bound(tree in trees(), k in slacks()) {
        let outcome = scopes::simulate(&Balanced::with_slack(k).unwrap(), &tree);
        let space = (1.0 + 2.0 * k) * outcome.most_live as f64 + k * MIB as f64;
        prop_assert!(outcome.most_left as f64 <= space, "{outcome:?}");
    }

    #[test]
    fn scopes_keep_to_the_work_bound(tree in trees()) {
        let outcome = scopes::simulate(&Balanced::default(), &tree);
        let copies = 2.0 + (outcome.most_live as f64 / MIB as f64).max(1.0).log2();
        prop_assert!(outcome.work as f64 <= copies * outcome.allocated as f64, "{outcome:?}");
    }

    #[test]
    fn no_counts_overflow_and_an_empty_range_is_left_alone(
        counts in prop::array::uniform12(select(&[0, 1, MIB, u64::MAX / 2, u64::MAX][..])),
        safepoint in select(&[Safepoint::Exit, Safepoint::Join, Safepoint::Step][..]),
    ) {
        let [a, b, c, d, e, f, g, h, i, j, used, free] = counts.map(Bytes::new);
        let mut now = Situation::default();
        (now.safepoint, now.previous, now.recent) = (safepoint, Past::new(e, f, g), Past::new(h, i, j));
        now.limit = Some(Limit::new(used, free, usize::MAX));
        for policy in [&Balanced::default() as &dyn Policy, &Maple::new()] {
            prop_assert_eq!(policy.decide(&now).action, Action::Wait);
            let mut now = now;
            (now.range.fresh, now.range.survived, now.range.footprint, now.young.footprint) = (a, b, c, d);
            prop_assert!(!policy.decide(&now).reason.is_empty());
        }
    }
}

#[test]
fn a_long_chain_of_scopes_does_not_copy_its_survivors_at_each_exit() {
    let link =
        |inner| Scope { children: Vec::from_iter(inner), allocates: 2 * MIB, kept_percent: 100 };
    let chain = (0..1000).fold(None, |inner, _| Some(link(inner))).unwrap();
    let outcome = scopes::simulate(&Balanced::default(), &chain);
    assert!((1..=3 * outcome.allocated / 2).contains(&outcome.work), "{outcome:?}");
}

#[test]
fn more_slack_means_more_memory_and_less_work() {
    let workload = Workload {
        shape: Shape::Steady,
        live: 16 * MIB,
        kept_percent: 50,
        is_linked: false,
        steps: 500_000,
        procs: 1,
    };
    let outcomes = [0.25, 1.0, 4.0]
        .map(|k| loops::simulate(&Balanced::with_slack(k).unwrap(), workload, None));
    assert!(outcomes.is_sorted_by(|a, b| a.peak < b.peak && a.work > 2 * b.work), "{outcomes:?}");
}

/// The same live data and the same allocation, spread over more and more processors.
#[test]
fn the_manual_shows_how_memory_grows_with_processors() {
    let mut table = String::new();
    for shape in SHAPES {
        table += &format!("| {} |", format!("{shape:?}").to_lowercase());
        for procs in [1, 4, 16, 64, 256] {
            let workload = Workload {
                shape,
                live: 64 * MIB,
                kept_percent: 5,
                is_linked: false,
                steps: (1 << 20) / procs,
                procs,
            };
            let (ours, maple) = (
                loops::simulate(&Balanced::default(), workload, None),
                loops::simulate(&Maple::new(), workload, None),
            );
            table += &format!(" {} / {} |", ours.peak / MIB, maple.peak / MIB);
        }
        table += "\n";
    }
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/scheduling.md"))
            .unwrap();
    assert!(manual.contains(&table), "the table should be:\n{table}");
}
