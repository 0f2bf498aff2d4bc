//! The timeline, lifetimes and allocations of a trace, against a model that keeps everything.

use std::cmp::Reverse;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};
use tallyheap_analysis::Strip;
use tallyheap_format::{
    Allocation, Collection, Combine, Event, EventKind, Events, Frame, Reading, SiteId,
};

use crate::draft::{Draft, columns, flowing, parse, report_of, seeded};

/// An allocation of the site on `line`. Its id is its position.
#[derive(Clone, Copy, Debug)]
pub struct Object {
    pub line: u32,
    pub size: u64,
    pub weight: u64,
    pub born: u64,
    pub died: Option<u64>,
    pub synthetic: bool,
}

impl Object {
    pub fn new(line: u32, size: u64, born: u64, died: u64) -> Self {
        Self { line, size, weight: size, born, died: Some(died), synthetic: false }
    }
}

/// A complete trace. Each line is two sites, in different scopes.
pub fn file(mut draft: Draft, objects: &[Object], others: &[(u64, EventKind)]) -> Vec<u8> {
    (draft.start.trace, draft.start.procs) = (true, 1);
    let (scope, lines) = (draft.scope(0, 1, ""), objects.iter().map(|object| object.line));
    let sites: Vec<[SiteId; 2]> = (0..=lines.max().unwrap_or(0))
        .map(|line| [0, scope].map(|scope| draft.site(scope, line, "Item")))
        .collect();
    let mut events = others.to_vec();
    for (id, &Object { line, size, weight, born, died, synthetic }) in (0..).zip(objects) {
        let site = sites[line as usize][id as usize % 2];
        events.push((born, EventKind::Birth(id, Allocation { site, size, weight, synthetic })));
        events.extend(died.map(|micros| (micros, EventKind::Death(id))));
    }
    events.sort_by_key(|event| event.0);
    let events = Vec::from_iter(events.into_iter().map(|(micros, kind)| Event { micros, kind }));
    let frames = events.chunks(1000).map(|some| Frame::Events(Events(some.to_vec())));
    let figures = [Frame::Profile(draft.profile.clone()), Frame::Totals(draft.totals.clone())];
    draft.file_with(&Vec::from_iter(frames.chain(figures).chain([Frame::End])))
}

pub fn trace_of(file: &[u8]) -> Value {
    parse(&report_of(file).to_json())["trace"].take()
}

pub fn stripped(file: &[u8], strip: Strip) -> Vec<u8> {
    let mut out = Vec::new();
    strip.read(file).unwrap().write(&mut out).unwrap();
    out
}

fn numbers(list: &Value) -> Vec<u64> {
    serde_json::from_value(list.clone()).unwrap()
}

/// No two events are at the same time, and none is at time 0.
fn objects() -> impl Strategy<Value = Vec<Object>> {
    let life = proptest::option::weighted(0.9, prop_oneof![1..3_u64, 1..40_u64]);
    vec((1..4_u32, 1..1000_u64, 0..40_u64, life, any::<bool>()), 1..40).prop_map(|all| {
        let object =
            |(i, (line, size, born, life, synthetic)): (u64, (_, _, u64, Option<u64>, _))| {
                let died = life.map(|life| (born + life) * 80 + 40 + i);
                Object { line, size, weight: size + i, born: born * 80 + i, died, synthetic }
            };
        (1..).zip(all).map(object).collect()
    })
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn the_curves_are_those_of_every_microsecond(objects in objects()) {
        let timeline = trace_of(&file(Draft::new(64), &objects, &[]))["timeline"].take();
        let width = timeline["bucket_micros"].as_u64().unwrap();
        let level = |at: u64, wanted: &dyn Fn(&Object) -> bool| -> u64 {
            let alive = objects.iter().filter(|o| (o.born..o.died.unwrap_or(u64::MAX)).contains(&at));
            alive.filter(|o| wanted(o)).map(|o| o.weight).sum()
        };
        let end = objects.iter().map(|o| o.died.unwrap_or(o.born)).max().unwrap();
        prop_assert_eq!(numbers(&timeline["bytes"]).len() as u64, end / width + 1);
        prop_assert!(end / width < 256 && (width == 1 || end / width >= 128));
        for i in 0..=(end / width) as usize {
            let during = i as u64 * width..(i as u64 + 1) * width;
            // A bucket begins with what the last has left.
            let touched = during.start.saturating_sub(1)..during.end;
            let peak = touched.clone().min_by_key(|&at| Reverse(level(at, &|_| true))).unwrap();
            prop_assert_eq!(&timeline["bytes"][i], level(peak, &|_| true));
            prop_assert_eq!(&timeline["synthetic_bytes"][i], level(peak, &|o| o.synthetic));
            let mut stacked = 0;
            for site in timeline["sites"].as_array().unwrap() {
                let own = |at| level(at, &|o| site["line"] == o.line);
                let synthetic = level(peak, &|o| site["line"] == o.line && o.synthetic);
                let (lowest, highest) = (during.clone().map(own).min(), touched.clone().map(own).max());
                let found = ["bytes", "synthetic_bytes", "lowest_bytes", "highest_bytes"];
                let found = found.map(|field| site[field][i].as_u64());
                prop_assert_eq!(found, [Some(own(peak)), Some(synthetic), lowest, highest]);
                stacked += own(peak);
            }
            prop_assert_eq!(&timeline["bytes"][i], stacked);
        }
    }

    #[test]
    fn any_times_and_weights_are_borne(
        rows in vec((0..3_u32, proptest::array::uniform4(crate::extremes::figure())), 0..12),
    ) {
        let object = |&(line, [size, weight, born, died]): &(u32, [u64; 4])| {
            Object { weight, ..Object::new(line, size, born, died) }
        };
        let objects = Vec::from_iter(rows.iter().map(object));
        let report = report_of(&file(Draft::new(u64::MAX), &objects, &[])).with_allocations(99, true);
        prop_assert!(report.to_string().contains("Held"));
        let trace = parse(&report.to_json())["trace"].take();
        prop_assert_eq!(trace["allocations"].as_array().unwrap().len(), objects.len());
        let heaviest = objects.iter().map(|object| object.weight).max().unwrap_or(0);
        prop_assert!(numbers(&trace["timeline"]["bytes"]).into_iter().any(|bytes| bytes >= heaviest));
    }
}

#[test]
fn a_spike_of_the_exact_counter_outlasts_every_doubling() {
    let reading =
        |held, highest| EventKind::Reading(Reading { held, highest, mapped: 9000, allocated: 0 });
    let collection = EventKind::Collection(Collection::default());
    let events =
        [(0, reading(100, 100)), (1, collection), (3, collection), (1 << 39, reading(100, 800))];
    let file = file(Draft::new(1), &[], &[&events[..], &[((1 << 40) - 1, collection)]].concat());
    let timeline = trace_of(&file)["timeline"].take();
    let only = |rest, some: &[(usize, u64)]| {
        Vec::from_iter((0..256).map(|i| some.iter().find(|at| at.0 == i).map_or(rest, |at| at.1)))
    };
    assert_eq!(numbers(&timeline["held_bytes"]), only(100, &[(128, 800)]));
    assert_eq!(numbers(&timeline["mapped_bytes"]), only(9000, &[]));
    assert_eq!(numbers(&timeline["collections"]), only(0, &[(0, 2), (255, 1)]));
    let sparkline = format!("Held    {}█{}  over 12.7 d", "▁".repeat(32), "▁".repeat(31));
    assert!(report_of(&file).to_string().contains(&sparkline));
}

#[test]
fn lifetimes_go_by_weight_and_leave_out_the_synthetic() {
    let objects = [
        Object { weight: 600, ..Object::new(1, 8, 0, 99) },
        Object::new(1, 300, 50, 1050),
        Object { died: None, ..Object::new(2, 100, 0, 0) },
        Object { synthetic: true, ..Object::new(3, 5000, 0, 5) },
    ];
    let file = file(Draft::new(64), &objects, &[]);
    let lifetimes = trace_of(&file)["lifetimes"].take();
    assert_eq!(lifetimes["min_micros"], json!([10, 100, 1000]));
    assert_eq!(
        [&lifetimes["freed_bytes"], &lifetimes["unfreed_bytes"]],
        [&json!([600, 0, 300]), &json!(100)]
    );
    let sites = columns(&lifetimes["sites"], ["line", "freed_bytes/0", "unfreed_bytes"]);
    assert_eq!(sites, [[1, 600, 0], [2, 0, 100]]);
    let text = flowing(&report_of(&file));
    assert!(text.contains("60% under 100 µs, 90% under 10 ms, 10% to the end"), "{text}");
}

#[test]
fn allocations_are_ranked_and_the_synthetic_hidden_unless_asked_for() {
    let object = |i: u64| Object {
        synthetic: i % 3 == 1,
        ..Object::new(1, i * 7919 % 1009, i, i + i * 31 % 997)
    };
    let objects = Vec::from_iter((0..9000).map(object));
    let report = report_of(&file(Draft::new(1), &objects, &[]));
    for (report, count, synthetic) in [
        (report.clone(), 100, false),
        (report.clone().with_allocations(5000, false), 1000, false),
        (report.clone().with_allocations(1000, true), 1000, true),
    ] {
        let wanted = (0..).zip(&objects).filter(|(_, o)| synthetic || !o.synthetic);
        let mut expected =
            Vec::from_iter(wanted.map(|(id, o)| [id, o.size, o.died.unwrap() - o.born]));
        expected.sort_by_key(|[_, size, micros]| Reverse(size * micros));
        let listed = parse(&report.to_json())["trace"]["allocations"].take();
        assert_eq!(columns(&listed, ["id", "bytes", "lifetime_micros"]), expected[..count]);
        assert_eq!(report.to_string().contains("synthetic"), synthetic);
        assert_eq!(report.to_string().lines().count() > count, count > 100);
    }
}

#[test]
fn among_thousands_of_sites_a_late_leak_gets_a_curve() {
    let crowd = (1..3000).map(|line| Object::new(line, 64 + u64::from(line), line.into(), 100_000));
    let leak = (40_000..100_000).step_by(100).map(|born| Object::new(3000, 500, born, 100_000));
    let objects = Vec::from_iter(crowd.chain(leak));
    let trace = trace_of(&file(Draft::new(1), &objects, &[]));
    assert_eq!(columns(&trace["growing"], ["line"]), [[3000]]);
    let lines = columns(&trace["timeline"]["sites"], ["line"]).concat();
    assert_eq!(lines, Vec::from_iter((2977..=3000).rev()));
    let all = objects.iter().map(|object| object.weight).sum();
    assert_eq!(numbers(&trace["timeline"]["bytes"]).into_iter().max(), Some(all));
}

#[test]
fn it_says_what_was_dropped_and_stripped() {
    let objects = [(0, 10), (20, 3000), (4000, 4010), (5000, 6000)];
    let objects = objects.map(|(born, died)| Object::new(1, 512, born, died));
    let whole =
        file(Draft::new(1), &objects, &[(1, EventKind::Dropped(3)), (2, EventKind::Dropped(4))]);
    let strip = || Strip::new().threshold(Duration::from_millis(2));
    let small = stripped(&whole, strip().interval(Duration::from_millis(1), Combine::Max));
    let text = flowing(&report_of(&small));
    let said = "Stripped: 2 allocations (1.0 KiB) were merged into synthetic ones (max per 1 ms). \
                The 2 that remain were alive at the end or lived 2 ms.";
    assert!(text.contains(said) && text.contains("7 events were dropped"), "{text}");
    assert!(!text.contains("Incomplete"));

    let of_cut = report_of(&stripped(&whole[..whole.len() - 1], strip()));
    assert_eq!(parse(&of_cut.to_json())["complete"], false);
    assert!(flowing(&of_cut).contains("Incomplete: it was stripped from a file that was cut off"));
}
