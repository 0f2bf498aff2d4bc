//! The `tracing` events. Workers emit them, so the subscriber is global, in a process of its own.

#[allow(dead_code, reason = "the heap's tests use the rest")]
mod heap {
    pub mod support;
}

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, mpsc};
use std::{mem, panic};

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Metadata, Subscriber};

use heap::support::*;

/// An event's fields and its target, as they print.
type Event = BTreeMap<&'static str, String>;

static EVENTS: Mutex<Vec<Event>> = Mutex::new(Vec::new());
static PANICKING: AtomicBool = AtomicBool::new(false);

/// What the subscriber does once it has recorded an event.
static REACTION: Mutex<Option<Arc<Reaction>>> = Mutex::new(None);
type Reaction = dyn Fn(&Event) + Send + Sync;

struct Recorder;

impl Subscriber for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let mut fields = Event::from([("target", event.metadata().target().to_owned())]);
        event.record(&mut |field: &Field, value: &dyn Debug| {
            fields.insert(field.name(), format!("{value:?}"));
        });
        EVENTS.lock().unwrap().push(fields.clone());
        let reaction = REACTION.lock().unwrap().clone();
        reaction.inspect(|react| react(&fields));
        if PANICKING.load(Relaxed) {
            panic::resume_unwind(Box::new("the subscriber panics"));
        }
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// Gives one test at a time an empty record. Its runtime must be dropped before the guard.
fn listen(panicking: bool) -> MutexGuard<'static, ()> {
    static INSTALL: Once = Once::new();
    static TURN: Mutex<()> = Mutex::new(());
    INSTALL.call_once(|| tracing::subscriber::set_global_default(Recorder).unwrap());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    EVENTS.lock().unwrap().clear();
    *REACTION.lock().unwrap() = None;
    PANICKING.store(panicking, Relaxed);
    turn
}

fn events(target: &str, message: &str) -> Vec<Event> {
    let wanted = |event: &&Event| event["target"] == target && event["message"] == message;
    EVENTS.lock().unwrap().iter().filter(wanted).cloned().collect()
}

fn number(event: &Event, field: &str) -> u64 {
    event[field].parse().unwrap()
}

fn chunk_bytes(message: &str) -> u64 {
    events("tallyheap::chunks", message).iter().map(|event| number(event, "bytes")).sum()
}

#[test]
fn a_collection_reports_its_inputs_its_reason_and_its_outcome() {
    let _turn = listen(false);
    let rt = runtime(1);
    let line = line!() + 2;
    rt.run(|t| {
        t.scope(|t| {
            litter(t);
            t.keep(list(t, 5000))
        });
    });
    let [event] = &events("tallyheap::collect", "collect")[..] else { panic!("not one event") };
    let live = 5000 * LINK;
    let figures = ["proc", "fresh", "survived", "live", "copied"].map(|name| number(event, name));
    assert_eq!(figures, [0, LITTER + live, 0, live, live]);
    assert!(number(event, "footprint") >= LITTER + live);
    assert_eq!([&event["safepoint"], &event["reason"]], ["\"exit\"", "\"the scope grew\""]);
    assert!(event["scope"].starts_with(&format!("{}:{line}:", file!())), "{event:?}");
}

#[test]
fn every_collection_of_a_loop_is_reported() {
    let _turn = listen(false);
    let rt = runtime(1);
    rt.run(|t| {
        t.iterate((0u64, list(t, 0)), |t, (value, next)| {
            let kept = Some(t.alloc(Link { value, next }));
            // A list that only grows gives the policy little cause to collect all of it.
            if value == 400_000 {
                t.collect_next();
            }
            t.keep(if value == 500_000 { Break(()) } else { Continue((value + 1, kept)) })
        })
    });
    let (events, stats) = (events("tallyheap::collect", "collect"), rt.stats());
    assert_eq!(events.len() as u64, stats.collections);
    assert_eq!(events.iter().map(|event| number(event, "copied")).sum::<u64>(), stats.copied.get());
    assert!(events.iter().all(|event| event["safepoint"] == "\"step\""));
    assert_eq!(events.iter().filter(|event| event["reason"] == "\"forced\"").count(), 1);
    for young_only in ["true", "false"] {
        assert!(events.iter().any(|event| event["young_only"] == young_only));
    }
}

#[test]
fn a_steal_names_both_processors() {
    let _turn = listen(false);
    let rt = runtime(2);
    let (victim, thief) =
        rt.run(|t| par_apart(&rt, t, |t| t.keep(t.proc() as u64), |t| t.keep(t.proc() as u64)));
    let [event] = &events("tallyheap::steal", "steal")[..] else { panic!("not one event") };
    assert_eq!((number(event, "victim"), number(event, "thief")), (victim, thief));
}

#[test]
fn pins_that_dominate_a_heap_name_its_scope() {
    for read in [false, true] {
        let _turn = listen(false);
        let rt = stressed(2);
        let (written, seen, collected) = <(Flag, Flag, Flag)>::default();
        let (len, mut line) = (100_000, 0);
        rt.run(|t| {
            let slot = t.new_ref(list(t, 0));
            let writer = |t: &tallyheap::Task| {
                line = line!() + 1;
                t.scope(|t| {
                    slot.set(t, list(t, len));
                    written.set();
                    assert!(seen.wait(t, PATIENCE));
                    t.keep(())
                });
                collected.set();
            };
            t.join(writer, |t| {
                assert!(written.wait(t, PATIENCE));
                let held = read.then(|| slot.get(t));
                seen.set();
                assert!(collected.wait(t, PATIENCE));
                held.inspect(|&held| assert_list(held, len));
            });
        });
        let message = "pins dominate the heap: parallel tasks have read this scope's objects";
        let warnings = events("tallyheap::pins", message);
        assert_eq!(warnings.len(), usize::from(read), "{warnings:?}");
        for event in warnings {
            assert!(event["scope"].starts_with(&format!("{}:{line}:", file!())), "{event:?}");
            assert_eq!(number(&event, "pinned"), len * LINK);
        }
    }
}

#[test]
fn chunk_traffic_balances() {
    let _turn = listen(false);
    let rt = runtime(1);
    rt.run(|t| {
        t.alloc(1u64);
        t.alloc_str(&pattern(5 * MIB - 16));
    });
    assert_eq!(["take", "put"].map(chunk_bytes), [(DEFAULT_CHUNK + 5 * MIB) as u64; 2]);
    // The segment's table has the place of the first chunk.
    assert_eq!(chunk_bytes("map"), (6 * MIB - DEFAULT_CHUNK) as u64);
    // Less than a block stays for the next run.
    eventually(|| match chunk_bytes("unmap") {
        bytes if bytes == 4 * MIB as u64 => Ok(()),
        bytes => Err(format!("{bytes} bytes were unmapped")),
    });
}

#[test]
fn the_fast_paths_emit_nothing() {
    let _turn = listen(false);
    let rt = runtime(1);
    rt.run(|t| {
        let take = || mem::take(&mut *EVENTS.lock().unwrap());
        t.alloc(0u64);
        assert!(!take().is_empty());
        list(t, 1000);
        tree(t, 6);
        t.scope(|t| t.keep(list(t, 100).is_some()));
        assert_eq!(take(), []);
    });
}

#[test]
fn a_subscriber_that_panics_does_no_harm() {
    let _turn = listen(true);
    for rt in plain_and_stressed(2) {
        assert_usable(&rt, 0);
    }
    assert!(!events("tallyheap::collect", "collect").is_empty());
    assert!(!events("tallyheap::steal", "steal").is_empty());
    assert!(["map", "take", "put"].map(chunk_bytes).iter().all(|&bytes| bytes > 0));
}

#[test]
fn the_payload_of_a_subscribers_panic_is_dropped() {
    let _turn = listen(false);
    let payload = Arc::new(());
    let theirs = Arc::downgrade(&payload);
    *REACTION.lock().unwrap() = Some(Arc::new(move |_| panic::panic_any(theirs.upgrade())));
    runtime(1).run(|t| *t.alloc(1u64));
    assert!(chunk_bytes("take") > 0);
    assert_eq!(Arc::strong_count(&payload), 1);
}

#[test]
fn a_subscriber_cannot_start_a_run_on_a_processor_that_is_going_to_sleep() {
    let _turn = listen(false);
    let (rt, (sender, outcomes)) = (Arc::new(runtime(1)), mpsc::channel());
    let theirs = Arc::downgrade(&rt);
    // Too little is freed for a scavenger to start, so it is the idle processor that unmaps it.
    rt.run(|t| t.alloc_str(&pattern(3 * MIB)).len());
    *REACTION.lock().unwrap() = Some(Arc::new(move |event| {
        if let (Some(rt), "unmap") = (theirs.upgrade(), &*event["message"]) {
            let outcome = panic::catch_unwind(move || rt.run(|t| *t.alloc(1u64)));
            sender.send(outcome.is_ok()).unwrap();
        }
    }));
    assert_eq!(outcomes.recv_timeout(PATIENCE), Ok(false));
    *REACTION.lock().unwrap() = None;
    assert_usable(&rt, slice_bytes(3 * MIB));
}
