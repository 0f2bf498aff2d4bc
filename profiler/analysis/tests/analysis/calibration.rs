//! Estimates by site add up to the exact figures.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;

use crate::draft::{Draft, OBJECT, columns, seeded};

fn at_peak(draft: &Draft) -> Vec<[u64; 2]> {
    columns(&draft.json()["sites"], ["line", "bytes_at_peak"])
}

#[test]
fn a_cell_is_divided_by_the_largest_remainder() {
    let mut draft = Draft::new(64);
    for (line, bytes, estimate) in [(1, 40, 64), (2, 30, 128), (3, 30, 256)] {
        let site = draft.site(0, line, "T");
        draft.hold(0, site, bytes, estimate);
    }
    // The quotas are 14.29, 28.57 and 57.14.
    assert_eq!(at_peak(&draft), [[3, 57], [2, 29], [1, 14]]);
}

#[test]
fn a_cell_without_samples_borrows_from_the_profile_then_the_totals() {
    let mut draft = Draft::new(64);
    let other = draft.scope(0, 9, "");
    let [a, b, c] = [1, 2, 3].map(|line| draft.site(0, line, "T"));
    draft.hold(0, a, 300, 300);
    draft.hold(0, b, 100, 100);
    draft.allocate(c, 5000, 5000);
    draft.hold(other, c, 40, 0);
    let [freed, never] = [(4, "U"), (5, "V")].map(|(line, name)| draft.site(0, line, name));
    draft.allocate(freed, 64, 64);
    draft.hold(0, freed, 24, 0);
    draft.hold(0, never, 16, 0);
    assert_eq!(at_peak(&draft), [[1, 330], [2, 110], [4, 24], [0, 16], [3, 0]]);
    let sites = &draft.json()["sites"];
    assert_eq!(columns(sites, ["states/open", "states/unknown"])[0], [300, 30]);
    assert_eq!((&sites[3]["type"], &sites[3]["file"]), (&"V".into(), &"".into()));
}

#[test]
fn what_was_there_before_the_recording_is_given_to_no_site() {
    let mut draft = Draft::new(64);
    draft.start.held_before = 700;
    let site = draft.site(0, 1, "T");
    draft.hold(0, site, 1000, 300);
    assert_eq!(at_peak(&draft), [[0, 700], [1, 300]]);
}

#[test]
fn what_was_freed_before_the_recording_is_given_to_no_site() {
    let mut draft = Draft::new(64);
    let site = draft.site(0, 1, "T");
    draft.allocate(site, 6400, 6400);
    draft.totals.total.allocated += 1_000_000;
    let allocated = columns(&draft.json()["sites"], ["line", "bytes_allocated"]);
    assert_eq!(allocated, [[0, 1_000_000], [1, 6400]]);
}

#[test]
fn the_error_shrinks_with_samples_and_is_small_for_a_huge_object() {
    let mut draft = Draft::new(100);
    let [huge, many] = [(1, "A"), (2, "B")].map(|(line, name)| draft.site(0, line, name));
    draft.hold(0, huge, 100_000_000, 100_000_000);
    draft.profile.sites[0].samples = 1;
    draft.hold(0, many, 40_000, 40_000);
    // Twice the deviation of a count of 400 is a tenth of it.
    let errors = columns(&draft.json()["sites"], ["samples_at_peak", "error_bytes"]);
    assert_eq!(errors, [[1, 200_000], [400, 4000]]);
    // Nothing is in doubt if each object is a sample.
    draft.profile.types[0].objects = 1;
    assert_eq!(draft.json()["sites"][0]["error_bytes"], 0);
}

/// A holder, a line, a type, and the objects that are held, estimated to be held, and freed.
type Batch = (u32, u32, u8, u64, u64, u64);

fn batches() -> impl Strategy<Value = Vec<Batch>> {
    let estimate = prop_oneof![Just(0), 1..500_u64];
    vec((0..3_u32, 1..5_u32, 0..3_u8, 1..500_u64, estimate, 0..500_u64), 1..20)
}

fn record(mut draft: Draft, batches: &[Batch]) -> serde_json::Value {
    for &(holder, line, kind, held, estimate, freed) in batches {
        let holder = draft.scope(0, holder, "");
        let site = draft.site(holder, line, &kind.to_string());
        let estimate = if draft.start.sample_interval == 1 { held } else { estimate };
        draft.hold(holder, site, held * OBJECT, estimate * OBJECT);
        draft.allocate(site, freed * OBJECT, freed * OBJECT);
    }
    draft.json()
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn sites_add_up_to_their_types(batches in batches(), held_before in 0..2_u64) {
        let mut draft = Draft::new(256);
        draft.start.held_before = held_before;
        let json = record(draft, &batches);
        let figures = columns(&json["sites"], ["bytes_at_peak", "objects_at_peak", "bytes_allocated"]);
        for kind in 0..3 {
            let objects: u64 = batches.iter().filter(|b| b.2 == kind).map(|b| b.3).sum();
            let name = kind.to_string();
            let own = || (0..figures.len()).filter(|&i| json["sites"][i]["type"] == name);
            prop_assert_eq!(own().map(|i| figures[i][0]).sum::<u64>(), objects * OBJECT);
            prop_assert_eq!(own().map(|i| figures[i][1]).sum::<u64>(), objects);
        }
        let allocated: u64 = batches.iter().map(|b| (b.3 + b.5) * OBJECT).sum();
        prop_assert_eq!(figures.iter().map(|site| site[2]).sum::<u64>(), allocated);
        prop_assert!(figures.iter().all(|site| site[0] <= site[2]));
        prop_assert!(figures.is_sorted_by(|a, b| a[0] >= b[0]));
    }

    #[test]
    fn exact_sites_are_unchanged(batches in batches()) {
        let mut expected = BTreeMap::<_, [u64; 4]>::new();
        for &(_, line, kind, held, _, freed) in &batches {
            let site = expected.entry((u64::from(line), kind.to_string())).or_default();
            *site = [site[0] + held * OBJECT, site[1] + (held + freed) * OBJECT, site[2] + held + freed, 0];
        }
        let sites = &record(Draft::new(1), &batches)["sites"];
        let keys = sites.as_array().unwrap().iter();
        let keys = keys.map(|s| (s["line"].as_u64().unwrap(), s["type"].as_str().unwrap().to_owned()));
        let figures = columns(sites, ["bytes_at_peak", "bytes_allocated", "objects_allocated", "error_bytes"]);
        prop_assert_eq!(figures.len(), expected.len());
        prop_assert_eq!(keys.zip(figures).collect::<BTreeMap<_, _>>(), expected);
    }
}
