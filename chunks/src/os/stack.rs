//! The pages of a thread's stack that a deep recursion has left behind.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::store::IDLE_PERIOD;

/// The stack of the thread that made this value.
pub struct Stack {
    extent: Option<Extent>,
    /// When the spare pages that were found are to go. A thread that keeps recursing and sleeping
    /// so takes their faults only once in a period.
    due: Cell<Option<Instant>>,
}

impl Stack {
    /// Finds this thread's stack, and keeps huge pages out of it. The thread must be on the stack
    /// that it was started with, or [`give_back_idle`](Self::give_back_idle) does nothing.
    pub fn of_this_thread() -> Self {
        Self { extent: Extent::of_this_thread(), due: Cell::new(None) }
    }

    /// Gives the system the pages far below the caller's frame, a while after it first finds some.
    /// Returns when to call again. If there are none, it costs one system call.
    pub fn give_back_idle(&self) -> Option<Duration> {
        let due = self.due.take();
        let extent = self.extent.as_ref().filter(|extent| extent.has_spare_pages())?;
        let now = Instant::now();
        let due = due.unwrap_or(now + IDLE_PERIOD);
        if now < due {
            self.due.set(Some(due));
            return Some(due - now);
        }
        extent.give_back();
        None
    }
}

#[cfg(target_os = "linux")]
use linux::Extent;

/// Other systems keep a stack's pages.
#[cfg(not(target_os = "linux"))]
struct Extent;

#[cfg(not(target_os = "linux"))]
impl Extent {
    fn of_this_thread() -> Option<Self> {
        None
    }

    fn has_spare_pages(&self) -> bool {
        false
    }

    fn give_back(&self) {}
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::{c_int, c_void};
    use std::mem::MaybeUninit;
    use std::ptr::{self, NonNull};

    use nix::libc;

    use crate::os::{page_size, set_huge_pages};

    /// What stays below the current frame. It covers the calls that give the rest back.
    const KEPT: usize = 128 << 10;

    /// The pointer keeps this value on its thread.
    pub struct Extent {
        low: NonNull<u8>,
        len: usize,
        /// The address of the thread's first frame.
        outermost: usize,
    }

    impl Extent {
        pub fn of_this_thread() -> Option<Self> {
            let (mut attributes, mut low, mut len) = (MaybeUninit::uninit(), ptr::null_mut(), 0);
            // SAFETY: the attributes are used only once the first call has filled them in.
            unsafe {
                if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
                    return None;
                }
                libc::pthread_attr_getstack(attributes.as_ptr(), &raw mut low, &raw mut len);
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
            }
            let low = NonNull::new(low.cast::<u8>())?;
            // SAFETY: the range is this thread's stack.
            unsafe { set_huge_pages(low, len - len % page_size(), false) };
            let outermost = outermost_frame()?;
            (outermost.wrapping_sub(low.addr().get()) <= len).then_some(Self {
                low,
                len,
                outermost,
            })
        }

        /// The bytes from the low end to well below the current frame. There are none if the frame
        /// is elsewhere: on a stack of the program's, or on one of AddressSanitizer's.
        #[inline(never)]
        fn spare(&self) -> Option<usize> {
            let local = 0u8;
            let height = (&raw const local).addr().checked_sub(self.low.addr().get())?;
            let spare = height.checked_sub(KEPT)? / page_size() * page_size();
            (spare > 0 && height < self.len).then_some(spare)
        }

        /// A stack is touched page by page, so the highest spare page tells.
        pub fn has_spare_pages(&self) -> bool {
            self.spare().is_some_and(|spare| {
                let (page, mut state) = (self.low.as_ptr().wrapping_add(spare - page_size()), 0);
                // SAFETY: the call writes one byte for the one page, and touches nothing else.
                unsafe { libc::mincore(page.cast(), 1, &raw mut state) == 0 && state & 1 != 0 }
            })
        }

        pub fn give_back(&self) {
            // A coroutine's stack may be an array inside this one, with live frames below it. Its
            // frames do not lead straight up to the thread's first.
            if let Some(spare) = self.spare()
                && outermost_frame() == Some(self.outermost)
            {
                // SAFETY: every frame of this thread is above the range, as the walk has shown.
                unsafe { libc::madvise(self.low.as_ptr().cast(), spare, libc::MADV_DONTNEED) };
            }
        }
    }

    /// The address of the last frame that the unwinder finds, if each lies above the one before.
    fn outermost_frame() -> Option<usize> {
        type Visit = unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int;
        unsafe extern "C" {
            fn _Unwind_Backtrace(visit: Visit, last: *mut c_void) -> c_int;
            fn _Unwind_GetCFA(frame: *mut c_void) -> usize;
        }
        /// # Safety
        /// `frame` must come from the unwinder, and `last` must point to an unshared `Option<usize>`.
        unsafe extern "C" fn visit(frame: *mut c_void, last: *mut c_void) -> c_int {
            // SAFETY: the caller vouches for both pointers.
            let (address, last) =
                unsafe { (_Unwind_GetCFA(frame), &mut *last.cast::<Option<usize>>()) };
            *last = last.filter(|&last| last <= address).map(|_| address);
            // Anything but zero ends the walk.
            c_int::from(last.is_none())
        }
        let mut last = Some(0usize);
        // SAFETY: the unwinder only reads the stack, and passes `last` on to `visit`.
        unsafe { _Unwind_Backtrace(visit, (&raw mut last).cast()) };
        // An unwinder that has no tables stops at once, below this frame.
        last.filter(|&address| address > (&raw const last).addr())
    }
}

#[cfg(all(test, target_os = "linux", target_env = "gnu", not(tallyheap_asan)))]
mod tests {
    use std::cell::OnceCell;
    use std::hint::black_box;
    use std::mem::MaybeUninit;
    use std::thread;

    use nix::libc;

    use super::Extent;

    thread_local!(static EXTENT: OnceCell<Extent> = const { OnceCell::new() });

    extern "C" fn give_back() {
        EXTENT.with(|extent| extent.get().unwrap().give_back());
    }

    /// Runs `give_back` on `stack`, while this frame is alive.
    #[inline(never)]
    fn switch_to(stack: &mut [u8]) {
        let canary = black_box([7u8; 8192]);
        let mut contexts = [MaybeUninit::<libc::ucontext_t>::zeroed(); 2];
        let [here, there] = contexts.each_mut().map(MaybeUninit::as_mut_ptr);
        // SAFETY: both contexts and the stack outlive the switch, which returns here.
        unsafe {
            assert_eq!(libc::getcontext(there), 0);
            (*there).uc_stack.ss_sp = stack.as_mut_ptr().cast();
            ((*there).uc_stack.ss_size, (*there).uc_link) = (stack.len(), here);
            libc::makecontext(there, give_back, 0);
            assert_eq!(libc::swapcontext(here, there), 0);
        }
        assert_eq!(*black_box(&canary), [7; 8192]);
    }

    #[test]
    fn frames_survive_a_call_from_another_stack_even_inside_the_threads_own() {
        let body = || {
            EXTENT.with(|extent| _ = extent.set(Extent::of_this_thread().unwrap()));
            switch_to(&mut vec![0; 512 << 10]);
            switch_to(&mut [0; 512 << 10]);
        };
        thread::Builder::new().stack_size(4 << 20).spawn(body).unwrap().join().unwrap();
    }
}
