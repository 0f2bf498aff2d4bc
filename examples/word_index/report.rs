//! The output: the commonest words, then the accounting.

use std::io::{self, Write};

use tallyheap::{Bucket, Bytes, Runtime};
use tallyheap_workloads::word_index::Summary;

/// Prints the commonest words, and then the totals.
pub fn words(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    for (word, count) in &summary.commonest {
        writeln!(out, "{count} {word}")?;
    }
    writeln!(out, "\nwords: {} in all, {} different", summary.total, summary.different)
}

/// Prints the bytes that each processor allocated, the collections and the sizes of the objects.
pub fn accounting(out: &mut impl Write, rt: &Runtime) -> io::Result<()> {
    let stats = rt.stats();
    writeln!(out, "\n{:12} {:>16} {:>16} {:>9}", "allocated", "exact", "whole chunks", "ratio")?;
    for (proc, usage) in stats.procs.iter().enumerate() {
        let exact = rt.bytes_allocated_of_proc(proc).expect("the stats list only real processors");
        allocated(out, &format!("proc {proc}"), exact, usage.chunk_estimate)?;
    }
    allocated(out, "total", rt.bytes_allocated(), stats.chunk_estimate)?;

    writeln!(out, "\n{:12} {:>16}", "collections", stats.collections)?;
    writeln!(out, "{:12} {:>16.1?}", "time", stats.collection_time)?;
    writeln!(out, "{:12} {:>16}", "copied", stats.copied)?;
    writeln!(out, "{:12} {:>16}", "peak held", stats.peak_held)?;

    writeln!(out, "\n{:22} {:>12} {:>16}", "size histogram", "objects", "bytes")?;
    let sizes = rt.histograms().sizes;
    for Bucket { range, count, sum, .. } in sizes.buckets() {
        let range = format!("size {}-{} B", range.start(), range.end());
        writeln!(out, "{range:22} {count:>12} {:>16}", Bytes::new(sum))?;
    }
    writeln!(out, "{:22} {:>12} {:>16}", "all sizes", sizes.count(), Bytes::new(sizes.sum()))
}

fn allocated(out: &mut impl Write, who: &str, exact: Bytes, chunks: Bytes) -> io::Result<()> {
    let ratio = match exact.get() {
        0 => "-".to_owned(),
        exact => format!("{:.2}x", chunks.get() as f64 / exact as f64),
    };
    writeln!(out, "{who:12} {exact:>16} {chunks:>16} {ratio:>9}")
}
