//! The calls that any thread may make.

use std::ffi::c_char;
use std::ptr;

use tallyheap_accounting::purpose::{Copies, Metadata, Program, Runtime};
use tallyheap_accounting::{Histogram, Ledger};

use crate::books::{ledger, tallyheap_books};
use crate::frontiers::*;
use crate::status::*;

/// In a query, the `proc` that stands for all processors together.
pub const TALLYHEAP_ALL_PROCS: u32 = 0xFFFF_FFFF;

/// The processors that `proc` stands for.
fn chosen(ledger: &Ledger, proc: u32) -> Fallible<std::ops::Range<usize>> {
    match proc as usize {
        _ if proc == TALLYHEAP_ALL_PROCS => Ok(0..ledger.procs()),
        proc if proc < ledger.procs() => Ok(proc..proc + 1),
        _ => Err(TALLYHEAP_ERROR_PROC),
    }
}

/// The exact bytes that the program has allocated and committed on all processors. It is wait-free,
/// and never decreases.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallyheap_bytes_allocated(
    books: *const tallyheap_books,
    out: *mut u64,
) -> tallyheap_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { give(out, ledger(books)?.bytes_allocated().get()) })
}

/// The same for one processor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallyheap_bytes_allocated_of_proc(
    books: *const tallyheap_books,
    proc: u32,
    out: *mut u64,
) -> tallyheap_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        give(
            out,
            ledger(books)?
                .bytes_allocated_of_proc(proc as usize)
                .ok_or(TALLYHEAP_ERROR_PROC)?
                .get(),
        )
    })
}

/// How far frontiers have moved for one purpose.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct tallyheap_moves {
    /// The bytes of all moves forward.
    pub forward: u64,
    /// The bytes of all moves backward. For the program, all that has been reclaimed.
    pub backward: u64,
}

/// The moves of one processor, or of `TALLYHEAP_ALL_PROCS`. It is wait-free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallyheap_get_moves(
    books: *const tallyheap_books,
    proc: u32,
    purpose: tallyheap_purpose,
    out: *mut tallyheap_moves,
) -> tallyheap_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let ledger = ledger(books)?;
        let moved = match purpose {
            TALLYHEAP_PURPOSE_PROGRAM => Ledger::moved::<Program>,
            TALLYHEAP_PURPOSE_RUNTIME => Ledger::moved::<Runtime>,
            TALLYHEAP_PURPOSE_COPIES => Ledger::moved::<Copies>,
            TALLYHEAP_PURPOSE_METADATA => Ledger::moved::<Metadata>,
            _ => return Err(TALLYHEAP_ERROR_ARGUMENT),
        };
        let (forward, backward) = moved(ledger, chosen(ledger, proc)?);
        give(out, tallyheap_moves { forward: forward.get(), backward: backward.get() })
    })
}

/// The figures of one processor, or of all.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct tallyheap_usage {
    /// Bytes of the program's objects.
    pub allocated: u64,
    /// Those that have been freed.
    pub reclaimed: u64,
    /// The difference; zero on a processor that has freed more than it allocated.
    pub held: u64,
    /// The highest `held`. In the total it may be off by 64 KiB and a lease for each other processor.
    pub peak_held: u64,
    /// Bytes of the collector's copies, with those that were moved back.
    pub copied: u64,
    /// Collections recorded.
    pub collections: u64,
    /// The time that they took.
    pub collection_nanoseconds: u64,
    /// The bytes that they examined.
    pub condemned: u64,
    /// Those of them that were alive.
    pub survived: u64,
}

/// The figures of one processor, or of `TALLYHEAP_ALL_PROCS`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallyheap_get_usage(
    books: *const tallyheap_books,
    proc: u32,
    out: *mut tallyheap_usage,
) -> tallyheap_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let stats = ledger(books)?.stats();
        let usage = if proc == TALLYHEAP_ALL_PROCS {
            Some(&stats.total)
        } else {
            stats.procs.get(proc as usize)
        };
        let usage = usage.ok_or(TALLYHEAP_ERROR_PROC)?;
        let usage = tallyheap_usage {
            allocated: usage.allocated.get(),
            reclaimed: usage.reclaimed.get(),
            held: usage.held.get(),
            peak_held: usage.peak_held.get(),
            copied: usage.copied.get(),
            collections: usage.collections,
            collection_nanoseconds: u64::try_from(usage.collection_time.as_nanos())
                .unwrap_or(u64::MAX),
            condemned: usage.condemned.get(),
            survived: usage.survived.get(),
        };
        give(out, usage)
    })
}

/// The length of each collection, in nanoseconds.
pub const TALLYHEAP_HISTOGRAM_PAUSES: u32 = 0;
/// The share that survived each collection, in thousandths.
pub const TALLYHEAP_HISTOGRAM_SURVIVAL: u32 = 1;
/// The sizes given to `tallyheap_record_size`.
pub const TALLYHEAP_HISTOGRAM_SIZES: u32 = 2;

/// A histogram in brief. Counts and sums are exact; the rest has three significant digits.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tallyheap_histogram {
    /// The number of values.
    pub count: u64,
    /// Their sum.
    pub sum: u64,
    /// The value at the quantile that was asked for.
    pub at_quantile: u64,
    /// `buckets[n]` is the number of values of `n` bits: from 2^(n-1) to 2^n - 1.
    pub buckets: [u64; 65],
}

/// One of the `TALLYHEAP_HISTOGRAM_` values, for one processor or merged over `TALLYHEAP_ALL_PROCS`.
/// `quantile` is from 0 to 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallyheap_get_histogram(
    books: *const tallyheap_books,
    proc: u32,
    which: u32,
    quantile: f64,
    out: *mut tallyheap_histogram,
) -> tallyheap_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let ledger = ledger(books)?;
        let all = if proc == TALLYHEAP_ALL_PROCS {
            Some(ledger.histograms())
        } else {
            ledger.histograms_of_proc(proc as usize)
        };
        let all = all.ok_or(TALLYHEAP_ERROR_PROC)?;
        let histogram: &Histogram = match which {
            _ if !(0.0..=1.0).contains(&quantile) => return Err(TALLYHEAP_ERROR_ARGUMENT),
            TALLYHEAP_HISTOGRAM_PAUSES => &all.pauses,
            TALLYHEAP_HISTOGRAM_SURVIVAL => &all.survival,
            TALLYHEAP_HISTOGRAM_SIZES => &all.sizes,
            _ => return Err(TALLYHEAP_ERROR_ARGUMENT),
        };
        let mut buckets = [0; 65];
        for bucket in histogram.buckets() {
            buckets[bucket.range.end().count_ones() as usize] = bucket.count;
        }
        let (count, sum, at_quantile) =
            (histogram.count(), histogram.sum(), histogram.quantile(quantile));
        give(out, tallyheap_histogram { count, sum, at_quantile, buckets })
    })
}

/// A table for people.
pub const TALLYHEAP_FORMAT_TEXT: u32 = 0;
/// One line of JSON.
pub const TALLYHEAP_FORMAT_JSON: u32 = 1;

/// Writes all figures to `buffer` in one of the `TALLYHEAP_FORMAT_` values, with a zero byte after
/// them. `*size` is the size of the buffer, and becomes the size needed. If that is more, the status
/// is `TALLYHEAP_ERROR_BUFFER` and the buffer is untouched; it may be null if `*size` is 0.
/// Figures about memory that only tallyheap's own heap reports are zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallyheap_summary(
    books: *const tallyheap_books,
    format: u32,
    buffer: *mut c_char,
    size: *mut usize,
) -> tallyheap_status {
    // SAFETY: the header's contract; the buffer has `*size` bytes.
    guard(|| unsafe {
        let size = size
            .as_mut()
            .filter(|size| **size == 0 || !buffer.is_null())
            .ok_or(TALLYHEAP_ERROR_NULL)?;
        let stats = ledger(books)?.stats();
        let text = match format {
            TALLYHEAP_FORMAT_TEXT => format!("{stats}\n\0"),
            TALLYHEAP_FORMAT_JSON => stats.to_json() + "\n\0",
            _ => return Err(TALLYHEAP_ERROR_ARGUMENT),
        };
        if std::mem::replace(size, text.len()) < text.len() {
            return Err(TALLYHEAP_ERROR_BUFFER);
        }
        ptr::copy_nonoverlapping(text.as_ptr().cast(), buffer, text.len());
        Ok(())
    })
}
