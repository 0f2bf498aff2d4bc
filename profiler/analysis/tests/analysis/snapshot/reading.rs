//! Files that are odd, cut off or impossible.

use tallyheap_analysis::snapshot::{By, HeapError};
use tallyheap_analysis::{Heap, Recording, Report, Strip, StripError, export};
use tallyheap_format::{Damage, Row, Snapshot};

use super::{Rows, file, file_of, head, heap, node};
use crate::draft::Draft;

fn at(address: u64, size: u64, targets: &[u64]) -> (Row, Vec<u64>) {
    (Row { address, size, count: 1, ..Row::default() }, targets.to_vec())
}

fn read(rows: &Rows) -> Heap {
    Heap::read(&file(&Draft::new(0), head(rows), rows)[..]).unwrap()
}

/// The message, which is the same from both readers.
fn refusal(head: Snapshot, rows: &Rows) -> String {
    let file = file(&Draft::new(0), head, rows);
    let message = Heap::read(&file[..]).unwrap_err().to_string();
    assert_eq!(Recording::read(&file[..]).unwrap_err().to_string(), message);
    message
}

#[test]
fn a_recording_without_a_snapshot_says_how_to_take_one() {
    let error = Heap::read(&Draft::new(1).file()[..]).unwrap_err();
    assert!(matches!(error, HeapError::NoSnapshot(None)));
    assert!(error.to_string().contains("`tallyheap snapshot`"));
}

#[test]
fn a_strip_refuses_a_snapshot() {
    let file = file_of(&Draft::new(0), &[node(0, 8, [])]);
    assert!(matches!(Strip::new().read(&file[..]), Err(StripError::NoTrace)));
}

#[test]
fn an_empty_heap_has_nothing() {
    let heap = read(&vec![]);
    assert!(heap.is_empty() && heap.object(0).is_none());
    assert_eq!((heap.bins(By::Type).len(), heap.undominated().len()), (0, 0));
    assert!(Report::new(&heap.to_recording()).to_string().contains("held 0 B."));
}

#[test]
fn pointers_to_no_object_are_dropped_and_counted() {
    let heap = read(&vec![at(64, 16, &[56, 72, 80, 96, u64::MAX - 7]), at(80, 16, &[])]);
    assert_eq!((heap.pointers(), heap.dangling()), (1, 4));
    assert_eq!(heap.object(0).unwrap().references().next(), heap.object(1));
}

#[test]
fn a_row_of_no_size_continues_the_object_before_it_in_any_frame() {
    let mut rows = vec![at(8, 8, &[]), at(16, 8, &[16])];
    rows.resize(252, at(16, 0, &[8]));
    let heap = read(&rows);
    let counts: Vec<_> = heap.objects().map(|object| object.references().len()).collect();
    assert_eq!(counts, [0, 251]);
    assert_eq!(heap.object(1).unwrap().references().nth(250), heap.object(0));
}

#[test]
fn a_cut_file_gives_its_whole_frames() {
    let list: Vec<_> = (0..250).map(|n| node(0, 8, [(n + 1) % 250])).collect();
    let file = file_of(&Draft::new(0), &list);
    let mut seen = Vec::new();
    for heap in (0..file.len()).filter_map(|cut| Heap::read(&file[..cut]).ok()) {
        assert!(matches!(heap.damage(), Some(Damage::Cut { .. })));
        seen.push((heap.len(), heap.dangling()));
    }
    seen.dedup();
    assert_eq!(seen, [(0, 0), (100, 1), (200, 1), (250, 0)]);
}

#[test]
fn impossible_snapshots_are_refused() {
    const HUGE: u64 = 1 << 63;
    for (rows, problem) in [
        (vec![at(8, 16, &[]), at(16, 8, &[])], "overlap"),
        (vec![at(8, 8, &[]), at(8, 8, &[])], "overlap"),
        (vec![at(8, HUGE, &[]), at(0, HUGE, &[]), at(16, HUGE, &[])], "overlap"),
        (vec![at(8, 0, &[8]), at(8, 8, &[])], "belong to no object"),
    ] {
        assert!(refusal(head(&rows), &rows).contains(problem), "{rows:?}");
    }
    let rows = vec![at(8, 8, &[8])];
    for (objects, pointers, held, problem) in [
        (0, 1, 8, "do not add up"),
        (2, 1, 8, "do not add up"),
        (1, 0, 8, "do not add up"),
        (1, 1, 16, "do not add up"),
        (1 << 32, 1, 8, "too many"),
        (1, 1 << 32, 8, "too many"),
    ] {
        let head = Snapshot { objects, pointers, held, ..Snapshot::default() };
        assert!(refusal(head, &rows).contains(problem), "{objects} {pointers} {held}");
    }
}

#[test]
fn objects_can_fill_the_address_space() {
    let heap = read(&vec![at(0, 1 << 63, &[1 << 63]), at(1 << 63, (1 << 63) - 8, &[])]);
    assert_eq!(heap.bins(By::Type).next().unwrap().retained(), u64::MAX - 7);
    assert_eq!(read(&vec![]).since(&heap, By::Type)[0].bytes(), -i128::from(u64::MAX - 7));
    assert!(Report::new(&heap.to_recording()).to_json().contains(&(u64::MAX - 7).to_string()));
    let mut json = Vec::new();
    export::heapsnapshot(&heap, &mut json).unwrap();
    assert_eq!(String::from_utf8(json).unwrap().matches(",4294967295,").count(), 2);
}

#[test]
fn names_are_short_and_safe_to_print() {
    let mut draft = Draft::new(0);
    let site = draft.site(0, 7, "app::Node");
    draft.names.sites[site as usize].label = draft.text("a\nb");
    let bare = draft.bare(site);
    let heap = heap(&draft, &[node(site, 16, []), node(bare, 8, [])]);
    let names = |by| heap.bins(by).map(|bin| bin.name()).collect::<Vec<_>>();
    assert_eq!(names(By::Site), [r"a\nb (Node) at src/app.rs:7", r"a\nb (Node)"]);
    assert_eq!([By::Type, By::Label, By::Scope].map(names), [["Node"], [r"a\nb"], ["(no scope)"]]);
    let second = heap.object(1).unwrap();
    assert_eq!((second.type_name(), second.label(), second.site()), ("app::Node", "a\nb", None));
}
