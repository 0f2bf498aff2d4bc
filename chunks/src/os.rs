//! Every call into the operating system.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::ptr::{self, NonNull};

/// A range of address space, readable and writable. Its pages take memory once they are touched.
pub(crate) struct Mapping {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping belongs to the process, and this value is its only owner.
unsafe impl Send for Mapping {}

impl Mapping {
    /// Maps `len` bytes at a multiple of `align`. Both are multiples of the page size.
    pub fn new(len: usize, align: usize) -> Option<Self> {
        let padded = len.checked_add(align)?;
        let raw = map(ptr::null_mut(), padded, 0)?;
        let head = raw.addr().get().wrapping_neg() % align;
        // SAFETY: `head < align`, so both pieces lie in the new mapping, which nobody else knows.
        let start = unsafe {
            unmap(raw, head);
            unmap(raw.add(head + len), align - head);
            raw.add(head)
        };
        #[cfg(target_os = "linux")]
        // SAFETY: the advice changes no contents. A kernel without huge pages refuses it.
        unsafe {
            libc::madvise(start.as_ptr().cast(), len, libc::MADV_HUGEPAGE)
        };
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
        let part = self.start.as_ptr().wrapping_add(offset);
        if cfg!(target_os = "linux") {
            // SAFETY: the part is ours, and the caller vouches that its contents are not needed.
            unsafe { libc::madvise(part.cast(), len, libc::MADV_DONTNEED) == 0 }
        } else {
            // Elsewhere that advice leaves the pages resident; mapping over them does not.
            map(part, len, libc::MAP_FIXED).is_some()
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

fn map(at: *mut u8, len: usize, flags: libc::c_int) -> Option<NonNull<u8>> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANON;
    // SAFETY: this replaces nothing, except for `give_back`, which owns the range that it names.
    let start = unsafe { libc::mmap(at.cast(), len, access, flags, -1, 0) };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)
}

unsafe fn unmap(start: NonNull<u8>, len: usize) {
    if len > 0 {
        // SAFETY: the caller owns the range, and is done with it.
        unsafe { libc::munmap(start.as_ptr().cast(), len) };
    }
}

/// Has `hook` called when the process exits normally, if the system has room for another.
pub fn at_exit(hook: extern "C" fn()) {
    // SAFETY: the hook is a safe function.
    unsafe { libc::atexit(hook) };
}

/// The user as whom this process acts.
pub fn user_id() -> u32 {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

/// Opens a named pipe for writing. Returns `None`, instead of waiting, if it has no reader.
pub fn open_pipe(path: &Path) -> io::Result<Option<File>> {
    let file = match File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path) {
        Err(error) if error.raw_os_error() == Some(libc::ENXIO) => return Ok(None),
        opened => opened?,
    };
    // SAFETY: the descriptor is open, and this only makes its writes wait again.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, 0) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(Some(file)),
    }
}

/// Makes a write by this thread to a closed pipe, or past the limit on file sizes, fail instead of
/// killing the process.
pub fn block_write_signals() {
    let mut signals = std::mem::MaybeUninit::uninit();
    // SAFETY: the set is initialised before it is used, and only this thread's mask changes.
    unsafe {
        libc::sigemptyset(signals.as_mut_ptr());
        libc::sigaddset(signals.as_mut_ptr(), libc::SIGPIPE);
        libc::sigaddset(signals.as_mut_ptr(), libc::SIGXFSZ);
        libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), ptr::null_mut());
    }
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
