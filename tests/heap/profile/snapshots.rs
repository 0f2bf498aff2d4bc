//! Snapshots have every object and every pointer, and disturb nothing.

use std::collections::{BTreeMap, HashMap};
use std::thread;
use std::time::Duration;

use tallyheap::{Gc, Label, Recorder, Runtime, Snapshot};
use tallyheap_format::{Frame, Names, Reader, Row};

use super::{Line, Scratch, at};
use crate::support::*;

/// A snapshot as its file has it.
pub struct Graph {
    names: Names,
    objects: BTreeMap<u64, (Row, Vec<u64>)>,
}

impl Graph {
    pub fn of(snapshot: &Snapshot) -> Self {
        let mut bytes = Vec::new();
        snapshot.write_to(&mut bytes).unwrap();
        Self::read(&bytes)
    }

    /// Checks that no two objects overlap. If no processor was absent, also that every pointer ends
    /// at an object, and that the sizes add up to what the counters say is held.
    pub fn read(bytes: &[u8]) -> Self {
        let mut reader = Reader::new(bytes).unwrap();
        let (mut rows, mut head, mut held) = (Vec::<(Row, Vec<u64>)>::new(), None, 0);
        while let Some(frame) = reader.next_frame().unwrap() {
            match frame {
                Frame::Totals(totals) => held = totals.total.held,
                Frame::Snapshot(snapshot) => head = Some(snapshot),
                Frame::Objects(objects) => objects.for_each(|row, targets| match row.size {
                    0 => rows.last_mut().unwrap().1.extend(targets),
                    _ => rows.push((row, targets.to_vec())),
                }),
                _ => {}
            }
        }
        assert!(reader.damage().is_none());
        let objects: BTreeMap<_, _> = rows.into_iter().map(|row| (row.0.address, row)).collect();
        let (head, graph) = (head.unwrap(), Self { names: reader.names().clone(), objects });
        let (mut end, mut bytes) = (0, 0);
        for (row, targets) in graph.objects.values() {
            assert!(row.address >= end, "objects overlap");
            (end, bytes) = (row.address + row.size, bytes + row.size);
            let is_closed = targets.iter().all(|target| graph.objects.contains_key(target));
            assert!(is_closed || !head.absent.is_empty(), "a pointer ends at no object");
        }
        assert_eq!((graph.objects.len() as u64, bytes), (head.objects, head.held));
        assert!(bytes == held || !head.absent.is_empty(), "{bytes} of {held} held bytes");
        graph
    }

    pub fn len(&self) -> usize {
        self.objects.len()
    }

    fn type_of(&self, address: u64) -> &str {
        self.names.text(self.names.site(self.objects[&address].0.site).type_name)
    }

    pub fn only(&self, name: &str) -> &(Row, Vec<u64>) {
        let mut found = self.objects.values().filter(|(row, _)| self.type_of(row.address) == name);
        let first = found.next().unwrap_or_else(|| panic!("there is no {name}"));
        assert!(found.next().is_none());
        first
    }
}

/// Runs `program` while `threads` others take snapshots, and returns its result with the most
/// objects that one had.
pub fn under_snapshots<R>(rt: &Runtime, threads: usize, program: impl FnOnce() -> R) -> (R, usize) {
    struct SetOnDrop<'a>(&'a Flag);
    impl Drop for SetOnDrop<'_> {
        fn drop(&mut self) {
            self.0.set();
        }
    }
    let done = Flag::default();
    let watch = || {
        let mut most = 0;
        while !done.is_set() {
            // Some programs wait for each other with no safepoint.
            most = Graph::of(&rt.snapshot_within(Duration::from_millis(20))).len().max(most);
            thread::sleep(Duration::from_micros(200));
        }
        most
    };
    thread::scope(|scope| {
        let watchers: Vec<_> = (0..threads).map(|_| scope.spawn(watch)).collect();
        let result = {
            let _guard = SetOnDrop(&done);
            program()
        };
        (result, watchers.into_iter().map(|watcher| watcher.join().unwrap()).max().unwrap_or(0))
    })
}

#[test]
fn each_object_has_its_type_size_pointers_scope_and_label() {
    let inner = Line::new();
    let rt = runtime(1);
    let graph = rt.run(|t| {
        let text = t.labelled(Label::new("Name"), || t.alloc_str("a secret password"));
        let numbers: Vec<_> = (0..1000u32).map(|i| t.alloc(i)).collect();
        let array = t.new_array(1000, None::<Gc<u32>>);
        (0..1000).step_by(2).for_each(|i| array.set(t, i, Some(numbers[999 - i])));
        let look = |t: &tallyheap::Task| {
            t.alloc((text, 1u8));
            t.alloc_owned(String::from("outside"), 7);
            rt.snapshot()
        };
        Graph::of(&at(&inner, t.join(look, |_| ())).0)
    });
    let text = graph.only("str").0;
    assert_eq!(text.size, slice_bytes(17));
    assert_eq!(graph.names.text(graph.names.site(text.site).label), "Name");
    let (pair, targets) = graph.only("(Str, u8)");
    assert_eq!(*targets, [text.address]);
    let holder = graph.names.scopes[pair.holder as usize];
    assert_eq!((Some(&holder.place.line), holder.parent), (inner.get(), text.holder));
    assert_eq!(graph.only("Owned<alloc::string::String>").0.size, object_bytes(24));

    let first = text.address + text.size;
    let expected: Vec<_> = (0..1000).step_by(2).map(|i| first + 16 * (999 - i)).collect();
    assert_eq!(graph.only("Array<core::option::Option<Gc<u32>>>").1, expected);
}

#[test]
fn a_heap_that_is_walked_in_shares_is_whole() {
    const LEN: u64 = 120_000;
    let rt = runtime(2);
    let graph = rt.run(|t| {
        list(t, LEN);
        Graph::of(&rt.snapshot())
    });
    let pointers: usize = graph.objects.values().map(|(_, targets)| targets.len()).sum();
    assert_eq!((graph.len() as u64, pointers as u64), (LEN, LEN - 1));
}

#[test]
fn items_may_have_more_pointers_than_a_list_in_the_file() {
    const WIDE: usize = 1100;
    let rt = runtime(1);
    let graph = rt.run(|t| {
        let item = [t.alloc(0u8); WIDE];
        t.alloc_slice(std::iter::repeat_n(item, 300));
        (0..20).for_each(|_| _ = t.alloc(item));
        Graph::of(&rt.snapshot())
    });
    let mut pointers = Vec::from_iter(graph.objects.values().map(|(_, targets)| targets.len()));
    pointers.sort_unstable();
    assert_eq!(pointers, [&[0], &[WIDE; 20][..], &[300 * WIDE]].concat());
}

#[test]
fn a_slot_may_be_larger_than_the_stack_of_the_thread_that_asks() {
    let (rt, scratch) = (runtime(1), Scratch::new());
    let _state = rt.persistent(|t| t.keep(t.new_ref([t.alloc(0u8); 32 * KIB])));
    rt.start_recording(Recorder::new(&scratch.path)).unwrap();
    thread::scope(|threads| {
        let asker = thread::Builder::new().stack_size(128 * KIB);
        let snapshot = asker
            .spawn_scoped(threads, || rt.stop_recording().map(|()| rt.snapshot()).unwrap())
            .unwrap()
            .join()
            .unwrap();
        assert_eq!(Graph::of(&snapshot).only("u8").0.size, object_bytes(1));
    });
}

#[test]
fn no_contents_are_stored() {
    let size = |text: &str| {
        let rt = runtime(1);
        let _state = rt.persistent(|t| t.keep(t.alloc_str(text)));
        let mut bytes = Vec::new();
        rt.snapshot().write_to(&mut bytes).unwrap();
        bytes
    };
    let secret: String =
        (0..100_000u64).map(|i| char::from(b'a' + (i * i * i % 8191 % 26) as u8)).collect();
    let bytes = size(&secret);
    assert!(bytes.len() < 1000 && !bytes.windows(8).any(|part| part == &secret.as_bytes()[..8]));
}

#[test]
fn samples_have_their_sites() {
    let (scratch, line, rt) = (Scratch::new(), Line::new(), runtime(1));
    rt.run(|t| {
        t.alloc(1u8);
        rt.start_recording(scratch.recorder(true)).unwrap();
        at(&line, t.alloc(1u16));
        let graph = Graph::of(&rt.snapshot());
        let line_of = |name| graph.names.site(graph.only(name).0.site).place.line;
        assert_eq!((line_of("u8"), Some(&line_of("u16"))), (0, line.get()));
    });
}

#[test]
fn snapshots_under_load_are_consistent_and_change_nothing() {
    let (rt, rounds) = (small_chunks(4).build().unwrap(), 300);
    let ((), most) = under_snapshots(&rt, 2, || {
        rt.run(|t| {
            let shared = t.new_array(16, list(t, 50));
            t.par_for(0..rounds, |t, i| {
                assert_tree(tree(t, 7), 7);
                shared.set(t, i % 16, list(t, 50));
                assert_list(shared.get(t, i * 7 % 16), 50);
                t.collect_next();
            });
            assert!(Graph::of(&rt.snapshot_within(PATIENCE)).len() > 16 * 50);
        });
    });
    assert!(most > 50);
    assert_books(&rt, slice_bytes(128) + 50 * LINK + rounds as u64 * (tree_bytes(7) + 50 * LINK));
}

#[test]
fn a_processor_that_spins_is_named_and_the_others_go_on() {
    let (rt, spinning, done) = (runtime(2), Flag::default(), Flag::default());
    let _idle = rt.persistent(|t| t.keep(list(t, 7)));
    let proc = std::sync::OnceLock::new();
    thread::scope(|threads| {
        threads.spawn(|| {
            rt.run(|t| {
                list(t, 100);
                proc.set(t.proc()).unwrap();
                spinning.set();
                while !done.is_set() {
                    thread::yield_now();
                }
            });
        });
        eventually(|| spinning.is_set().then_some(()).ok_or_else(String::new));
        let snapshot = rt.snapshot_within(Duration::from_millis(200));
        let went_on = rt.run(|t| values(list(t, 10_000)).count());
        done.set();
        let absent: HashMap<_, _> =
            snapshot.absent().map(|(proc, bytes)| (proc, bytes.get())).collect();
        assert_eq!(absent.get(proc.get().unwrap()), Some(&(100 * LINK)));
        assert_eq!((Graph::of(&snapshot).len(), went_on), (7, 10_000));
    });
}

#[test]
fn saving_replaces_only_a_recording_that_is_at_rest() {
    let (scratch, rt) = (Scratch::new(), runtime(1));
    rt.start_recording(scratch.recorder(false)).unwrap();
    assert!(rt.snapshot().save(&scratch.path).unwrap_err().to_string().contains("being written"));
    rt.stop_recording().unwrap();
    rt.snapshot().save(&scratch.path).unwrap();
    assert_eq!(Graph::read(&std::fs::read(&scratch.path).unwrap()).len(), 0);
    std::fs::write(&scratch.path, "precious").unwrap();
    assert!(rt.snapshot().save(&scratch.path).is_err());
    assert_eq!(std::fs::read(&scratch.path).unwrap(), b"precious");
}
