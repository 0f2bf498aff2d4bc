//! What a policy is told, and what becomes of its decisions.

use std::sync::{Arc, Mutex};

use tallyheap::policy::{Action, Decision, Maple, Policy, Safepoint, Situation};
use tallyheap::{BuildError, Bytes, Runtime, Stats};

use crate::support::*;

/// A runtime whose policy takes `action` at every safepoint, and the situations that it saw.
fn always(action: Action) -> (Runtime, Arc<Mutex<Vec<Situation>>>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let policy = move |now: &Situation| {
        log.lock().unwrap().push(*now);
        Decision::new(action, "always")
    };
    (small_chunks(1).policy(policy).build().unwrap(), seen)
}

/// A loop that keeps only the last step's list of 1000 links.
fn churn(rt: &Runtime, steps: u64) -> Stats {
    rt.run(|t| {
        t.iterate((0u64, list(t, 0)), |t, (step, last)| {
            assert_list(last, 1000 * step.min(1));
            if step == steps { t.done(()) } else { t.again((step + 1, list(t, 1000))) }
        })
    });
    assert_books(rt, steps * 1000 * LINK)
}

#[test]
fn a_policy_sees_exact_counts() {
    let (rt, seen) = always(Action::Collect);
    rt.run(|t| {
        t.scope(|t| {
            let kept = t.scope(|t| {
                litter(t);
                t.keep(list(t, 777))
            });
            list(t, 1001);
            t.keep(kept)
        });
    });
    let [inner, outer] = seen.lock().unwrap()[..] else { panic!("not asked twice") };
    let counts = |now: Situation| [now.range.fresh, now.range.survived].map(Bytes::get);
    assert_eq!(counts(inner), [LITTER + 777 * LINK, 0]);
    assert_eq!(counts(outer), [1001 * LINK, 777 * LINK]);
    assert_eq!((inner.safepoint, inner.limit, inner.young), (Safepoint::Exit, None, inner.range));
    assert!(inner.range.footprint >= inner.range.fresh);
    assert_eq!(outer.previous.before, inner.range.footprint);
}

#[test]
fn each_action_collects_what_it_names() {
    // Lists in the range at each step: fresh ones, and ones that survived a collection.
    let cases = [
        (Action::Wait, [[1, 0], [2, 0], [3, 0], [4, 0]], 0),
        (Action::CollectYoung, [[1, 0], [1, 1], [1, 2], [1, 3]], 4),
        (Action::Collect, [[1, 0], [1, 1], [1, 1], [1, 1]], 4),
    ];
    for (action, lists, collections) in cases {
        let (rt, seen) = always(action);
        let stats = churn(&rt, 4);
        let seen = seen.lock().unwrap();
        assert!(seen.iter().all(|now| now.safepoint == Safepoint::Step));
        let counts = seen.iter().map(|now| [now.range.fresh.get(), now.range.survived.get()]);
        let expected = lists.map(|lists| lists.map(|n: u64| n * 1000 * LINK));
        assert_eq!(counts.collect::<Vec<_>>(), expected, "{action:?}");
        assert_eq!(stats.collections, collections);
        assert_eq!(stats.copied.get(), collections * 1000 * LINK);
    }
}

#[test]
fn the_default_decides_for_a_policy_that_panics() {
    let broken = |_: &Situation| -> Decision { panic!("a broken policy") };
    let rt = Runtime::builder().procs(2).policy(broken).build().unwrap();
    rt.run(|t| {
        let kept = t.scope(|t| {
            (0..16).for_each(|_| litter(t));
            t.keep(list(t, 10))
        });
        assert_eq!(rt.stats().held.get(), 10 * LINK);
        assert_list(kept, 10);
    });
    assert_usable(&rt, 16 * LITTER + 10 * LINK);
}

#[test]
fn maple_collects_only_if_its_three_conditions_hold() {
    const M: u64 = MIB as u64;
    for (fresh, survived, footprint, action) in [
        (8 * M, M, 9 * M, Action::Collect),
        (8 * M - 1, M, 9 * M, Action::Wait),
        (M / 2, 0, M, Action::Collect),
        (M / 2, 0, M - 1, Action::Wait),
        (M, 0, 4 * M, Action::Collect),
        (M, 0, 4 * M + 1, Action::Wait),
        (u64::MAX, 0, u64::MAX, Action::Collect),
    ] {
        let mut now = Situation::default();
        [now.range.fresh, now.range.survived, now.range.footprint] =
            [fresh, survived, footprint].map(Bytes::new);
        assert_eq!(Maple::new().decide(&now).action, action, "{now:?}");
    }
    // 1 MiB is crossed at every 43rd or 44th step.
    assert_eq!(churn(&small_chunks(1).policy(Maple::new()).build().unwrap(), 200).collections, 4);
}

#[test]
fn more_slack_means_fewer_collections_and_more_memory() {
    let with = |slack| churn(&small_chunks(1).slack(slack).build().unwrap(), 1500);
    for pair in [0.25, 1.0, 4.0].map(with).windows(2) {
        assert!(pair[0].collections > 2 * pair[1].collections, "{}\n{}", pair[0], pair[1]);
        assert!(pair[0].peak_held < pair[1].peak_held);
    }
}

#[test]
fn a_senseless_slack_is_an_error() {
    let build = |slack| small_chunks(1).slack(slack).build();
    for slack in [0.0, -1.0, 0.24, 64.5, f64::INFINITY, f64::NAN] {
        let error = build(slack).unwrap_err();
        assert!(matches!(error, BuildError::Slack(_)));
        assert_eq!(error.to_string(), format!("the slack must be 0.25 to 64, not {slack}"));
    }
    assert_usable(&build(64.0).unwrap(), 0);
}
