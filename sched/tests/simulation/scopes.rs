//! A model of nested scopes that each keep a share of what they and their children allocated.

use tallyheap_sched::policy::{Action, Past, Policy, Situation};

#[derive(Clone, Debug)]
pub struct Scope {
    pub children: Vec<Scope>,
    pub allocates: u64,
    pub kept_percent: u64,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub allocated: u64,
    pub work: u64,
    /// The most that any scope has kept, and the most that any has left to its parent.
    pub most_live: u64,
    pub most_left: u64,
    recent: Past,
}

#[derive(Default)]
struct Range {
    footprint: u64,
    live: u64,
    largest: Past,
}

fn run(policy: &impl Policy, scope: &Scope, outcome: &mut Outcome) -> Range {
    let mut range = Range { footprint: scope.allocates, live: scope.allocates, ..Range::default() };
    outcome.allocated += scope.allocates;
    for child in &scope.children {
        let child = run(policy, child, outcome);
        range.footprint += child.footprint;
        range.live += child.live;
        range.largest = std::cmp::max_by_key(range.largest, child.largest, |past| past.after);
    }
    range.live = range.live * scope.kept_percent / 100;

    let mut now = Situation::default();
    (now.range.fresh, now.range.footprint) = (range.footprint.into(), range.footprint.into());
    (now.young, now.previous, now.recent) = (now.range, range.largest, outcome.recent);
    if policy.decide(&now).action != Action::Wait {
        range.largest = Past::new(range.footprint.into(), range.live.into(), range.live.into());
        (range.footprint, outcome.recent) = (range.live, range.largest);
        outcome.work += range.live;
    }
    outcome.most_live = outcome.most_live.max(range.live);
    outcome.most_left = outcome.most_left.max(range.footprint);
    range
}

pub fn simulate(policy: &impl Policy, scope: &Scope) -> Outcome {
    let mut outcome = Outcome::default();
    run(policy, scope, &mut outcome);
    outcome
}
