//! The histograms agree with the model and with the counters.

use std::collections::BTreeMap;

use tallyheap::{Histogram, Histograms, Runtime};

use crate::support::*;

/// The count and the sum for each bucket's lowest value.
type Buckets = BTreeMap<u64, (u64, u64)>;

fn buckets(histogram: &Histogram) -> Buckets {
    histogram.buckets().map(|bucket| (*bucket.range.start(), (bucket.count, bucket.sum))).collect()
}

#[test]
fn every_object_is_in_the_bucket_of_its_size() {
    let lens = || (0..3000).chain([40_000, 1_000_001, 3 * MIB]);
    let text = pattern(3 * MIB);
    let mut expected = Buckets::new();
    for size in lens().map(slice_bytes).chain([8]) {
        let (count, sum) = expected.entry(1 << size.ilog2()).or_default();
        (*count, *sum) = (*count + 1, *sum + size);
    }
    for chunk in [SMALL_CHUNK, DEFAULT_CHUNK] {
        let rt =
            Runtime::builder().procs(1).chunk_size(chunk).size_histogram(true).build().unwrap();
        rt.run(|t| {
            t.alloc(());
            for len in lens() {
                t.scope(|t| t.keep(t.alloc_str(&text[..len]).len()));
            }
        });
        let sizes = rt.histograms().sizes;
        assert_eq!(buckets(&sizes), expected);
        assert_books(&rt, sizes.sum());
    }
}

#[test]
fn the_processors_histograms_match_their_counters_and_merge() {
    for procs in PROCS {
        let rt = Runtime::builder().procs(procs).size_histogram(true).build().unwrap();
        rt.run(|t| {
            par_apart(&rt, t, |t| t.keep(tree(t, 15)), |t| t.keep(list(t, 50_000)));
        });
        let stats = assert_books(&rt, tree_bytes(15) + 50_000 * LINK);
        let mut merged = Histograms::default();
        for (proc, usage) in stats.procs.iter().enumerate() {
            let own = rt.histograms_of_proc(proc).unwrap();
            assert_eq!(own.sizes.sum(), usage.allocated.get());
            assert_eq!([own.pauses.count(), own.survival.count()], [usage.collections; 2]);
            assert_eq!(u128::from(own.pauses.sum()), usage.collection_time.as_nanos());
            merged.merge(&own);
        }
        assert!(rt.histograms_of_proc(procs).is_none());
        assert_eq!(merged, rt.histograms());
        assert!(stats.collections > 0);
        assert_eq!(merged.pauses.count(), stats.collections);
        let expected = [(16, (50_000, 50_000 * LINK)), (32, (65_535, tree_bytes(15)))];
        assert_eq!(buckets(&merged.sizes), expected.into());
        assert_eq!([0.1, 0.9].map(|share| merged.sizes.quantile(share)), [24, 32]);
    }
}

#[test]
fn survival_is_always_recorded_and_sizes_only_on_request() {
    let rt = stressed(1);
    rt.run(|t| {
        t.scope(|t| {
            list(t, 30);
            t.keep(list(t, 10))
        });
    });
    let histograms = rt.histograms();
    assert_eq!((histograms.survival.count(), histograms.survival.sum()), (1, 250));
    assert_eq!((histograms.pauses.count(), histograms.sizes.count()), (1, 0));
}
