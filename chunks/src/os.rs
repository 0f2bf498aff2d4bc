//! Every call into the operating system.

use std::fs::File;
use std::io;
use std::num::NonZero;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::ptr::NonNull;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::sys::mman::{MapFlags, MmapAdvise, ProtFlags, madvise, mmap_anonymous, munmap};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::geteuid;

/// A range of address space, readable and writable. Its pages take memory once they are touched.
pub(crate) struct Mapping {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping belongs to the process, and this value is its only owner.
unsafe impl Send for Mapping {}

impl Mapping {
    /// Maps `len` bytes at a multiple of `align`. Both are multiples of the page size.
    pub fn new(len: usize, align: usize, huge: bool) -> Option<Self> {
        let padded = len.checked_add(align)?;
        // SAFETY: the system chooses the address, so no memory is replaced.
        let raw = unsafe { map(None, padded) }?;
        let head = raw.addr().get().wrapping_neg() % align;
        // SAFETY: `head < align`, so both pieces lie in the new mapping, which nobody else knows.
        let start = unsafe {
            unmap(raw, head);
            unmap(raw.add(head + len), align - head);
            raw.add(head)
        };
        #[cfg(target_os = "linux")]
        {
            let advice = if huge { MmapAdvise::MADV_HUGEPAGE } else { MmapAdvise::MADV_NOHUGEPAGE };
            // SAFETY: the advice changes no contents. A kernel without huge pages refuses it.
            let _ = unsafe { madvise(start.cast(), len, advice) };
        }
        Some(Self { start, len })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    /// Returns the pages of a part of the mapping to the system, and says whether it took them.
    ///
    /// # Safety
    /// Nothing may be using that part. Its bounds are multiples of the page size.
    pub unsafe fn give_back(&self, offset: usize, len: usize) -> bool {
        assert!(offset + len <= self.len);
        // SAFETY: the assertion keeps the offset within the mapping.
        let part = unsafe { self.start.add(offset) };
        if cfg!(target_os = "linux") {
            // SAFETY: the part is ours, and the caller vouches that its contents are not needed.
            unsafe { madvise(part.cast(), len, MmapAdvise::MADV_DONTNEED).is_ok() }
        } else {
            // Elsewhere that advice leaves the pages resident; mapping over them does not.
            // SAFETY: the part is ours, and the caller vouches that nothing is using it.
            unsafe { map(Some(part), len) }.is_some()
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        set_accessible(self.start, self.len, true);
        // SAFETY: this value owned the range.
        unsafe { unmap(self.start, self.len) }
    }
}

/// Maps `len` bytes of zeros at `at`, or wherever the system chooses.
///
/// # Safety
/// If `at` is given, the caller must own the `len` bytes there, and nothing may be using them.
unsafe fn map(at: Option<NonNull<u8>>, len: usize) -> Option<NonNull<u8>> {
    let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
    let mut flags = MapFlags::MAP_PRIVATE;
    flags.set(MapFlags::MAP_FIXED, at.is_some());
    // SAFETY: this replaces only the range at `at`, which the caller has given up.
    let start = unsafe { mmap_anonymous(at.map(NonNull::addr), NonZero::new(len)?, access, flags) };
    start.ok().map(NonNull::cast)
}

/// # Safety
/// The caller must own the `len` bytes at `start`, which came from [`map`]. Nothing may use them
/// afterwards.
unsafe fn unmap(start: NonNull<u8>, len: usize) {
    if len > 0 {
        // SAFETY: the caller owns the range, and is done with it.
        let _ = unsafe { munmap(start.cast(), len) };
    }
}

/// Has `hook` called when the process exits normally, if the system has room for another.
pub fn at_exit(hook: extern "C" fn()) {
    // SAFETY: the hook is a safe function.
    unsafe { libc::atexit(hook) };
}

/// The user as whom this process acts.
pub fn user_id() -> u32 {
    geteuid().as_raw()
}

/// Opens a named pipe for writing. Returns `None`, instead of waiting, if it has no reader.
pub fn open_pipe(path: &Path) -> io::Result<Option<File>> {
    let file = match File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path) {
        Err(error) if error.raw_os_error() == Some(libc::ENXIO) => return Ok(None),
        opened => opened?,
    };
    // Only the opening must not wait. The writes should.
    fcntl(&file, FcntlArg::F_SETFL(OFlag::empty()))?;
    Ok(Some(file))
}

/// Makes a write by this thread to a closed pipe, or past the limit on file sizes, fail instead of
/// killing the process.
pub fn block_write_signals() {
    // This fails only for an unknown way of changing the mask.
    let _ = SigSet::from_iter([Signal::SIGPIPE, Signal::SIGXFSZ]).thread_block();
}

/// Tells AddressSanitizer whether a range may be touched, so that it guards free chunks.
#[cfg(tallyheap_asan)]
pub(crate) fn set_accessible(start: NonNull<u8>, len: usize, accessible: bool) {
    unsafe extern "C" {
        fn __asan_poison_memory_region(start: NonNull<u8>, len: usize);
        fn __asan_unpoison_memory_region(start: NonNull<u8>, len: usize);
    }
    let mark = if accessible { __asan_unpoison_memory_region } else { __asan_poison_memory_region };
    // SAFETY: this writes only the sanitizer's own shadow memory.
    unsafe { mark(start, len) }
}

#[cfg(not(tallyheap_asan))]
pub(crate) fn set_accessible(_start: NonNull<u8>, _len: usize, _accessible: bool) {}
