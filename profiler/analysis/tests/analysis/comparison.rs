//! What has changed since a baseline.

use serde_json::Value;
use tallyheap_analysis::Comparison;

use crate::draft::{Draft, columns, flowing, parse, report_of};

/// Sites of one type, by their lines and bytes.
fn program(sample_interval: u64, sites: &[(u32, u64)]) -> Draft {
    let mut draft = Draft::new(sample_interval);
    for &(line, bytes) in sites {
        let site = draft.site(0, line, "app::T");
        draft.hold(0, site, bytes, bytes);
    }
    draft
}

fn compare(old: &Draft, new: &Draft) -> Comparison {
    Comparison::new(&new.report(), &old.report())
}

fn changes(old: &Draft, new: &Draft) -> Value {
    parse(&compare(old, new).to_json())["baseline"].take()
}

/// Each site's line, with its bytes before and after.
fn sites(old: &Draft, new: &Draft) -> Vec<[u64; 3]> {
    let paths = ["line", "bytes_at_peak/before", "bytes_at_peak/after"];
    let mut sites = columns(&changes(old, new)["sites"], paths);
    sites.sort_unstable();
    sites
}

#[test]
fn it_leads_with_the_change() {
    let (old, new) = (program(1, &[(10, 800), (20, 200)]), program(1, &[(13, 50), (23, 200)]));
    let text = flowing(&compare(&old, &new));
    let answer = "The peak fell by 750 B (75%), from 1000 B to 250 B. \
                  The largest change is -750 B in T from src/app.rs:13.";
    assert!(text.starts_with(answer), "{text}");
    assert!(text.contains("-750 B 800 B 50 B T src/app.rs:13 (was line 10)"), "{text}");
    let types =
        columns(&changes(&old, &new)["types"], ["bytes_at_peak/before", "bytes_at_peak/after"]);
    assert_eq!(types, [[1000, 250]]);
    assert!(flowing(&compare(&new, &old)).starts_with("The peak rose by 750 B (300%)"));
    assert!(flowing(&compare(&new, &new)).starts_with("The peak is unchanged at 250 B. No site"));
}

#[test]
fn a_site_may_move_to_the_old_line_of_another() {
    let (old, new) = (program(1, &[(10, 80), (20, 800)]), program(1, &[(20, 80), (30, 800)]));
    assert_eq!(sites(&old, &new), [[20, 80, 80], [30, 800, 800]]);
}

#[test]
fn sites_come_and_go_among_ones_that_move() {
    let old = program(1, &[(10, 80), (20, 800)]);
    let new = program(1, &[(12, 80), (15, 8000), (27, 800)]);
    assert_eq!(sites(&old, &new), [[12, 80, 80], [15, 0, 8000], [27, 800, 800]]);
    assert_eq!(sites(&new, &old), [[10, 80, 80], [15, 8000, 0], [20, 800, 800]]);
    assert_eq!(changes(&old, &new)["sites"][0]["status"], "new");
    assert_eq!(changes(&new, &old)["sites"][0]["status"], "gone");
}

#[test]
fn the_column_tells_which_site_has_moved() {
    let (mut old, mut new) = (program(1, &[(10, 800), (20, 80)]), program(1, &[(15, 800)]));
    for (draft, line) in [(&mut old, 20), (&mut new, 15)] {
        let site = draft.site(0, line, "app::T");
        draft.names.sites[site as usize].place.column = 33;
    }
    assert_eq!(sites(&old, &new), [[10, 800, 0], [15, 80, 800]]);
}

#[test]
fn very_many_sites_of_one_type_match_by_line() {
    let lines = |first| Vec::from_iter((first..first + 300).map(|line| (line, 8)));
    let sites = sites(&program(1, &lines(1)), &program(1, &lines(2)));
    assert_eq!(
        (sites.len(), sites[0], sites[1], sites[300]),
        (301, [1, 8, 0], [2, 8, 8], [301, 0, 8])
    );
}

#[test]
fn a_change_within_the_sampling_error_is_not_the_answer() {
    let [old, near, far] = [10_000, 11_000, 20_000].map(|bytes| program(100, &[(1, bytes)]));
    assert!(
        flowing(&compare(&old, &near))
            .contains("No site has changed by more than its sampling error")
    );
    assert!(flowing(&compare(&old, &far)).contains("The largest change is ~ +9.8 KiB"));
}

#[test]
fn an_incomplete_baseline_is_named() {
    let draft = program(1, &[(1, 8)]);
    let text = flowing(&Comparison::new(&draft.report(), &report_of(&draft.file_with(&[]))));
    assert!(text.contains("! Baseline: Incomplete"), "{text}");
}
