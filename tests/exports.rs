//! The optional formats, read back by other crates' parsers.

use std::io::{Cursor, ErrorKind};

use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::Deserializer;
use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};
use tallyheap::{Histograms, IntervalLog, Runtime};

fn runtime() -> Runtime {
    Runtime::builder().procs(2).size_histogram(true).build().unwrap()
}

/// Runs so many collections, each of three objects of 16 bytes.
fn collect(rt: &Runtime, times: u64) {
    for _ in 0..times {
        rt.run(|t| {
            t.scope(|t| {
                t.collect_next();
                t.keep([1u64, 2, 3].map(|n| t.alloc(n))[0])
            });
        });
    }
}

#[test]
fn serde_writes_the_same_json_as_to_json() {
    let rt = runtime();
    collect(&rt, 2);
    let stats = rt.stats();
    assert_eq!(serde_json::to_string(&stats).unwrap(), stats.to_json());
    assert_eq!(serde_json::to_string(&stats.allocated).unwrap(), "96");
    let total = serde_json::to_value(stats.total).unwrap();
    assert_eq!([&total["allocated"], &total["survived"], &total["collections"]], [96, 32, 2]);
    assert_eq!(total["collection_time_ns"], stats.collection_time.as_nanos() as u64);
}

#[test]
fn the_interval_log_holds_what_each_interval_gained() {
    let (rt, mut text, mut expected) = (runtime(), Vec::new(), Vec::new());
    let mut log = IntervalLog::new(&mut text).unwrap();
    for times in [2, 0, 5] {
        collect(&rt, times);
        log.record(&rt.histograms()).unwrap();
        expected.extend([("pauses", times), ("survival", times), ("sizes", 3 * times)]);
        let older = log.record(&Histograms::default()).unwrap_err();
        assert_eq!(older.kind(), ErrorKind::InvalidInput);
    }

    let (mut counts, mut starts) = (Vec::new(), Vec::new());
    for entry in IntervalLogIterator::new(&text) {
        let LogEntry::Interval(interval) = entry.unwrap() else { continue };
        let bytes = BASE64_STANDARD.decode(interval.encoded_histogram()).unwrap();
        let read: Histogram<u64> =
            Deserializer::new().deserialize(&mut Cursor::new(bytes)).unwrap();
        let tag = interval.tag().unwrap().as_str();
        assert!(tag != "sizes" || read.count_at(16) == read.len());
        counts.push((tag, read.len()));
        starts.push(interval.start_timestamp());
    }
    assert_eq!(counts, expected);
    assert!(starts.is_sorted());
}
