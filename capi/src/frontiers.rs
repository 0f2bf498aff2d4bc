//! The calls that count.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::time::Duration;

use tallyheap_accounting::purpose::Purpose;
use tallyheap_accounting::{Bytes, Collection};
use tallyheap_chunks::{FrontierCursor, Move, Region};

use crate::books::{Proc, acting, ledger, tallyheap_books};
use crate::policy::tallyheap_tally;
use crate::status::*;

/// What a chunk is for: one of the `TALLYHEAP_PURPOSE_` values.
pub type tallyheap_purpose = u32;

/// The program's objects. Only these count as allocated and reclaimed.
pub const TALLYHEAP_PURPOSE_PROGRAM: tallyheap_purpose = 0;
/// Stacks, thread records and the like.
pub const TALLYHEAP_PURPOSE_RUNTIME: tallyheap_purpose = 1;
/// The collector's copies.
pub const TALLYHEAP_PURPOSE_COPIES: tallyheap_purpose = 2;
/// Work lists, remembered sets and the like.
pub const TALLYHEAP_PURPOSE_METADATA: tallyheap_purpose = 3;

/// No chunk is this large.
const MAX_CHUNK: usize = 1 << 48;

#[inline]
fn address(pointer: *const c_void) -> Fallible<NonNull<u8>> {
    NonNull::new(pointer.cast_mut().cast()).ok_or(TALLYHEAP_ERROR_NULL)
}

#[inline]
fn region(start: *const c_void, limit: *const c_void) -> Fallible<Region> {
    let (start, limit) = (address(start)?, address(limit)?);
    let size = limit.addr().get().checked_sub(start.addr().get()).filter(|&size| size < MAX_CHUNK);
    Ok(Region::new(start, size.ok_or(TALLYHEAP_ERROR_OUTSIDE)?))
}

#[inline]
unsafe fn add_fresh(tally: *mut tallyheap_tally, bytes: Bytes) {
    // SAFETY: the header's contract.
    if let Some(tally) = unsafe { tally.as_mut() } {
        tally.fresh = tally.fresh.wrapping_add(bytes.get());
    }
}

/// Lends the bytes from `frontier` up to `limit` to code that bumps its own frontier for program
/// objects. It replaces the processor's previous lease, so commit that first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallyheap_lease(
    books: *mut tallyheap_books,
    proc: u32,
    frontier: *const c_void,
    limit: *const c_void,
) -> tallyheap_status {
    guard(|| {
        // SAFETY: the header's contract.
        let proc = unsafe { acting(books, proc) }?;
        proc.program.attach(region(frontier, limit)?);
        proc.post_if_due();
        Ok(())
    })
}

/// Counts the bytes by which the leased frontier has moved since the lease or the last commit, and
/// adds them to `tally`, which may be null. The rest of the lease stays valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallyheap_commit(
    books: *mut tallyheap_books,
    proc: u32,
    frontier: *const c_void,
    tally: *mut tallyheap_tally,
) -> tallyheap_status {
    // Nothing here can panic. Returning each status directly keeps the path short.
    macro_rules! or_return {
        ($result:expr) => {
            match $result {
                Ok(value) => value,
                Err(status) => {
                    std::hint::cold_path();
                    return status;
                }
            }
        };
    }
    // SAFETY: the header's contract.
    let proc = or_return!(unsafe { acting(books, proc) });
    let frontier = or_return!(address(frontier));
    let bytes = or_return!(proc.program.commit(frontier.as_ptr()).map_err(status_of));
    // SAFETY: the header's contract.
    unsafe { add_fresh(tally, bytes) };
    TALLYHEAP_OK
}

/// Counts the move of any chunk's frontier from `from` to `to`, in either direction, for the acting
/// processor. The chunk is the bytes from `start` up to `limit`. No lease is needed or disturbed, so
/// processors may move one frontier in turn, or call this after a compare-and-swap that succeeded.
///
/// A forward move for the program is allocation, and is added to `tally`, which may be null. A
/// backward one is reclaimed. Moves for the other purposes are neither.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallyheap_move(
    books: *mut tallyheap_books,
    proc: u32,
    purpose: tallyheap_purpose,
    start: *const c_void,
    limit: *const c_void,
    from: *const c_void,
    to: *const c_void,
    tally: *mut tallyheap_tally,
) -> tallyheap_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { record(books, proc, purpose, measure(start, limit, from, to)?, tally) })
}

/// Like `tallyheap_move`, but a move backward is an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallyheap_advance(
    books: *mut tallyheap_books,
    proc: u32,
    purpose: tallyheap_purpose,
    start: *const c_void,
    limit: *const c_void,
    from: *const c_void,
    to: *const c_void,
    tally: *mut tallyheap_tally,
) -> tallyheap_status {
    guard(|| match measure(start, limit, from, to)? {
        Move::Backward(_) => Err(TALLYHEAP_ERROR_BACKWARD),
        // SAFETY: the header's contract.
        forward => unsafe { record(books, proc, purpose, forward, tally) },
    })
}

#[inline]
fn measure(
    start: *const c_void,
    limit: *const c_void,
    from: *const c_void,
    to: *const c_void,
) -> Fallible<Move> {
    Move::within(region(start, limit)?, address(from)?.as_ptr(), address(to)?.as_ptr())
        .map_err(status_of)
}

#[inline]
unsafe fn record(
    books: *mut tallyheap_books,
    proc: u32,
    purpose: tallyheap_purpose,
    moved: Move,
    tally: *mut tallyheap_tally,
) -> Fallible {
    fn on(cursor: &FrontierCursor<impl Purpose>, moved: Move) -> Fallible {
        cursor.record(moved);
        Ok(())
    }

    // SAFETY: the header's contract.
    unsafe {
        let proc = acting(books, proc)?;
        match (purpose, moved) {
            (TALLYHEAP_PURPOSE_PROGRAM, Move::Forward(bytes)) => {
                proc.program.record(moved);
                proc.post_if_due();
                add_fresh(tally, bytes);
                Ok(())
            }
            (TALLYHEAP_PURPOSE_PROGRAM, Move::Backward(bytes)) => reclaim(books, proc, bytes),
            (TALLYHEAP_PURPOSE_RUNTIME, _) => on(&proc.runtime, moved),
            (TALLYHEAP_PURPOSE_COPIES, _) => on(&proc.copies, moved),
            (TALLYHEAP_PURPOSE_METADATA, _) => on(&proc.metadata, moved),
            _ => Err(TALLYHEAP_ERROR_ARGUMENT),
        }
    }
}

unsafe fn reclaim(books: *const tallyheap_books, proc: &Proc, bytes: Bytes) -> Fallible {
    // SAFETY: the header's contract.
    let (ledger, reclaiming) = unsafe { (ledger(books)?, &(*books).reclaiming) };
    let _alone = reclaiming.lock();
    if bytes > ledger.bytes_held() {
        return Err(TALLYHEAP_ERROR_UNDERFLOW);
    }
    proc.program.release(bytes);
    proc.post();
    Ok(())
}

/// Counts `bytes` of program objects as freed without a local collection, for instance by a
/// concurrent one. Any processor may have allocated them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallyheap_reclaim(
    books: *mut tallyheap_books,
    proc: u32,
    bytes: u64,
) -> tallyheap_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { reclaim(books, acting(books, proc)?, Bytes::new(bytes)) })
}

/// Records a collection that examined `condemned` bytes of program objects, found `survived` of
/// them alive, left them in `footprint` bytes of chunks, and took `nanoseconds`. The difference is
/// reclaimed. It also starts `tally` afresh, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallyheap_collected(
    books: *mut tallyheap_books,
    proc: u32,
    condemned: u64,
    survived: u64,
    footprint: u64,
    nanoseconds: u64,
    tally: *mut tallyheap_tally,
) -> tallyheap_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let proc = acting(books, proc)?;
        if survived > condemned || nanoseconds >= 1 << 48 {
            return Err(TALLYHEAP_ERROR_ARGUMENT);
        } else if Bytes::new(condemned) > ledger(books)?.bytes_held() {
            return Err(TALLYHEAP_ERROR_UNDERFLOW);
        }
        reclaim(books, proc, Bytes::new(condemned - survived))?;
        let pause = Duration::from_nanos(nanoseconds);
        proc.journal.collected(Collection::new(pause, condemned.into(), survived.into()));
        if !tally.is_null() {
            tally.write(tallyheap_tally { fresh: 0, survived, condemned, footprint });
        }
        Ok(())
    })
}

/// Adds one object to the histogram of sizes. It counts no bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallyheap_record_size(
    books: *mut tallyheap_books,
    proc: u32,
    size: u64,
) -> tallyheap_status {
    guard(|| {
        // SAFETY: the header's contract.
        let proc = unsafe { acting(books, proc) }?;
        if size >= MAX_CHUNK as u64 {
            return Err(TALLYHEAP_ERROR_ARGUMENT);
        }
        proc.journal.record_size(Bytes::new(size));
        Ok(())
    })
}
