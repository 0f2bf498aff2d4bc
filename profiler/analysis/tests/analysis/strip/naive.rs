//! A reducer that holds the whole trace and follows `docs/strip.md` word by word.

use std::collections::HashMap;

use tallyheap_format::{Allocation, Combine, Event, EventKind, Portion, SiteId};

/// An allocation, with the positions of its events.
pub struct Life {
    pub allocation: Allocation,
    pub birth: usize,
    pub death: Option<usize>,
}

pub fn lives(events: &[Event]) -> Vec<Life> {
    let (mut lives, mut alive) = (Vec::<Life>::new(), HashMap::<u64, usize>::new());
    for (at, event) in events.iter().enumerate() {
        if let EventKind::Birth(id, _) | EventKind::Death(id) = event.kind
            && let Some(life) = alive.remove(&id)
        {
            lives[life].death = Some(at);
        }
        if let EventKind::Birth(id, allocation) = event.kind {
            alive.insert(id, lives.len());
            lives.push(Life { allocation, birth: at, death: None });
        }
    }
    lives
}

/// The objects that stay, and those that go.
pub fn sort(events: &[Event], threshold: Option<u64>) -> (Vec<Life>, Vec<Life>) {
    let objects = Vec::from_iter(lives(events).into_iter().filter(|l| !l.allocation.synthetic));
    let end = objects.last().map_or(0, |life| life.birth);
    objects.into_iter().partition(|life| {
        life.death.is_none_or(|death| {
            let age = events[death].micros - events[life.birth].micros;
            death > end || threshold.is_some_and(|threshold| age >= threshold)
        })
    })
}

pub fn portion(lives: &[Life]) -> Portion {
    let weight = lives.iter().map(|life| life.allocation.weight).sum();
    Portion { allocations: lives.len() as u64, weight }
}

/// The births and deaths of `lives`, in the order of `events`.
pub fn events_of(events: &[Event], lives: &[Life]) -> Vec<Event> {
    let mut found = Vec::new();
    for life in lives {
        let EventKind::Birth(id, _) = events[life.birth].kind else { unreachable!() };
        found.push((life.birth, true, events[life.birth]));
        found.extend(life.death.map(|at| (at, false, crate::strip::death(events[at].micros, id))));
    }
    found.sort_by_key(|&(at, is_birth, _)| (at, is_birth));
    found.into_iter().map(|(.., event)| event).collect()
}

/// The first microsecond that the trace does not cover.
pub fn horizon(events: &[Event]) -> u64 {
    let others = events.iter().filter(|event| !matches!(event.kind, EventKind::Death(_)));
    let deaths = lives(events).into_iter().filter_map(|life| {
        Some(events[life.death?].micros + u64::from(!life.allocation.synthetic))
    });
    others.map(|event| event.micros + 1).chain(deaths).max().unwrap_or(0)
}

/// A site's level in each interval before `horizon`.
pub fn curve(
    events: &[Event],
    site: SiteId,
    (interval, combine): (u64, Combine),
    horizon: u64,
) -> Vec<u64> {
    let mut lives = lives(events);
    lives.retain(|life| life.allocation.site == site);
    let span = |life: &Life| {
        (events[life.birth].micros, life.death.map_or(u64::MAX, |at| events[at].micros))
    };
    let bytes = |is_alive: &dyn Fn(&Life) -> bool| -> u64 {
        lives.iter().filter(|life| is_alive(life)).map(|life| life.allocation.weight).sum()
    };
    let level = |from: u64, to: u64| match combine {
        Combine::Mean => {
            let at = |micros| bytes(&|life| (span(life).0..span(life).1).contains(&micros));
            (from..to).map(at).sum::<u64>() / (to - from)
        }
        Combine::Max => {
            let carried = bytes(&|life| {
                let (born, died) = span(life);
                born < from && (died > from || died == from && !life.allocation.synthetic)
            });
            let births = lives.iter().filter(|life| (from..to).contains(&span(life).0));
            let after = |at| bytes(&|l| l.birth <= at && l.death.is_none_or(|death| death > at));
            births.map(|life| after(life.birth)).fold(carried, u64::max)
        }
    };
    let starts = (0..horizon).step_by(interval as usize);
    starts.map(|from| level(from, horizon.min(from + interval))).collect()
}
