//! The layout of objects.
//!
//! ```text
//! | header | value          | padding to a word |
//! | header | length | items | padding to a word |
//! ^ the object's address
//! ```
//!
//! An object is located by its header, because an empty payload has the address of whatever comes
//! next. A payload that needs more than word alignment gets a gap before the header. Gaps and holes
//! begin with a filler header, so a chunk can be walked from its start.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use tallyheap_accounting::Bytes;
use tallyheap_chunks::{MAX_ALIGN, tag_of};

use crate::heap::Tag;
use crate::mutation::slot::{self, Slot};
use crate::{Relocator, Trace, Visitor};

pub(crate) const WORD: usize = size_of::<usize>();

/// No system has this much memory, and sums of such sizes cannot overflow.
const MAX_PAYLOAD: usize = usize::MAX / 8;

/// The bytes that [`Task::alloc`](crate::Task::alloc) counts for a `T`: a header word and the
/// value, rounded up to a word. Where the object lands makes no difference.
pub const fn object_size<T>() -> Bytes {
    Bytes::of(WORD + size_of::<T>().next_multiple_of(WORD))
}

/// The bytes that a slice of `len` elements counts for: a header word, a length word and the
/// elements, rounded up to a word. A string counts as a slice of `u8`.
///
/// # Panics
/// If the size overflows.
#[track_caller]
pub const fn slice_size<T>(len: usize) -> Bytes {
    Bytes::of(2 * WORD + payload_size(size_of::<T>(), len))
}

#[inline]
#[track_caller]
const fn payload_size(stride: usize, len: usize) -> usize {
    match stride.checked_mul(len) {
        Some(size) if size <= MAX_PAYLOAD => size.next_multiple_of(WORD),
        _ => panic!("the length is too large: the object's size overflows"),
    }
}

/// What an allocator needs to know about an object.
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    /// The counted size.
    pub size: usize,
    /// Where the payload starts.
    pub offset: usize,
    /// The payload's alignment.
    pub align: usize,
}

impl Placement {
    /// The bytes to leave free before an object at `frontier`.
    #[inline]
    pub fn gap(self, frontier: usize) -> usize {
        (frontier + self.offset).wrapping_neg() & (self.align - 1)
    }
}

/// Updates the pointers in `count` items from the given address.
pub(crate) type Scan = unsafe fn(NonNull<u8>, usize, &mut Relocator<'_>);

/// What a header points to: a [`Shape`] for code that has lost the type.
pub(crate) struct Descriptor {
    pub stride: usize,
    pub has_length: bool,
    /// `None` if the items hold no pointers.
    pub scan: Option<Scan>,
    /// Shows the pointers of the items. `None` if they hold none, or are slots.
    visit: Option<unsafe fn(NonNull<u8>, usize, &mut Visitor<'_>)>,
    /// `None` unless the items are slots that can hold pointers.
    pub relocate_slot: Option<RelocateSlot>,
}

/// Relocates the value in one slot that other tasks may be using: given the holder's first slot, the
/// index, and whether to store the new pointers.
pub(crate) type RelocateSlot = unsafe fn(NonNull<u8>, usize, bool, &mut Relocator<'_>);

unsafe fn visit<T: Trace>(items: NonNull<u8>, count: usize, visitor: &mut Visitor<'_>) {
    let count = if size_of::<T>() == 0 { 0 } else { count };
    // SAFETY: the caller passes the items of an immutable object of `T`s.
    unsafe { NonNull::slice_from_raw_parts(items.cast::<T>(), count).as_ref() }
        .iter()
        .for_each(|item| item.visit(visitor));
}

/// The layout of one type of object.
pub(crate) trait Shape: Sized {
    type Item: Trace;
    const HAS_LENGTH: bool;
    const MUTABLE: bool = false;
    const STRIDE: usize = size_of::<Self::Item>();
    const ALIGN: usize = align_of::<Self::Item>();
    const OFFSET: usize = if Self::HAS_LENGTH { 2 * WORD } else { WORD };
    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        stride: Self::STRIDE,
        has_length: Self::HAS_LENGTH,
        scan: if Self::Item::HAS_POINTERS { Some(Relocator::scan::<Self>) } else { None },
        visit: if Self::Item::HAS_POINTERS && !Self::MUTABLE {
            Some(visit::<Self::Item>)
        } else {
            None
        },
        relocate_slot: if Self::Item::HAS_POINTERS && Self::MUTABLE {
            Some(Relocator::relocate_slot::<Self::Item>)
        } else {
            None
        },
    };

    #[inline]
    #[track_caller]
    fn placement(len: usize) -> Placement {
        const { assert!(Self::ALIGN <= MAX_ALIGN, "an object's alignment is at most 1 MiB") };
        Placement {
            size: Self::OFFSET + payload_size(Self::STRIDE, len),
            offset: Self::OFFSET,
            align: Self::ALIGN,
        }
    }

    /// # Safety
    /// `object` must have this shape and must not have been freed.
    #[inline]
    unsafe fn len(object: Object) -> usize {
        // SAFETY: the caller's promise.
        if Self::HAS_LENGTH { unsafe { object.length().read() } } else { 1 }
    }

    /// # Safety
    /// As for `len`.
    #[inline]
    unsafe fn items(object: Object) -> NonNull<Self::Item> {
        // SAFETY: the payload starts at this offset.
        unsafe { object.0.add(Self::OFFSET).cast() }
    }

    /// # Safety
    /// As for `len`.
    #[inline]
    unsafe fn slice(object: Object) -> NonNull<[Self::Item]> {
        // SAFETY: the caller's promise.
        unsafe { NonNull::slice_from_raw_parts(Self::items(object), Self::len(object)) }
    }
}

pub(crate) struct Single<T>(PhantomData<T>);
pub(crate) struct Items<T>(PhantomData<T>);
pub(crate) struct Text;
/// A ref, or with `MANY` an array.
pub(crate) struct Slots<T, const MANY: bool>(PhantomData<T>);

impl<T: Trace> Shape for Single<T> {
    type Item = T;
    const HAS_LENGTH: bool = false;
}

impl<T: Trace> Shape for Items<T> {
    type Item = T;
    const HAS_LENGTH: bool = true;
}

impl Shape for Text {
    type Item = u8;
    const HAS_LENGTH: bool = true;
}

impl<T: Trace, const MANY: bool> Shape for Slots<T, MANY> {
    type Item = T;
    const HAS_LENGTH: bool = MANY;
    const MUTABLE: bool = true;
    const STRIDE: usize = slot::stride::<T>();
    /// Values are copied in and out, never lent.
    const ALIGN: usize = 1;
}

impl<T: Trace, const MANY: bool> Slots<T, MANY> {
    /// # Safety
    /// `holder` must have this shape and a slot at `index`, and stay put while that is used.
    #[inline]
    pub unsafe fn slot(holder: Object, index: usize) -> Slot<T> {
        // SAFETY: the caller's promise.
        unsafe { Slot::new(Self::items(holder).cast(), index) }
    }
}

/// A flag beside a descriptor's address: the object reaches nothing of another run. It may be lost.
const CHECKED: usize = 4;

/// The first word of an object. Its two low bits say what the rest is.
pub(crate) enum Header {
    Plain(&'static Descriptor),
    /// The running collection has copied the object there.
    Forwarded(Object),
    /// The running collection has found the object alive and leaves it where it is.
    Kept(&'static Descriptor),
    /// No object, but this many bytes to pass over.
    Filler(usize),
}

/// The address of an object's header.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub(crate) struct Object(NonNull<u8>);

// SAFETY: an address alone touches nothing; the typed pointers say what may be done with it.
unsafe impl Send for Object {}
// SAFETY: as above.
unsafe impl Sync for Object {}

impl Object {
    /// # Safety
    /// `start` must point into a chunk.
    #[inline]
    pub unsafe fn at(start: *mut u8) -> Self {
        // SAFETY: no chunk is at address zero.
        Self(unsafe { NonNull::new_unchecked(start) })
    }

    #[inline]
    pub fn start(self) -> NonNull<u8> {
        self.0
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.addr().get()
    }

    /// # Safety
    /// The runtime that allocated the object must outlive `'a`.
    #[inline]
    pub unsafe fn tag<'a>(self) -> &'a Tag {
        // SAFETY: a header lies in the first unit of its chunk.
        unsafe { tag_of(self.0) }
    }

    #[inline]
    unsafe fn length(self) -> NonNull<usize> {
        // SAFETY: the caller knows that the object has a length word.
        unsafe { self.0.add(WORD).cast() }
    }

    /// Writes the header, and the length if the shape has one.
    ///
    /// # Safety
    /// The memory must be the caller's own, and large enough.
    #[inline]
    pub unsafe fn label<S: Shape>(self, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            self.0.cast::<&Descriptor>().write(S::DESCRIPTOR);
            if S::HAS_LENGTH {
                self.length().write(len);
            }
        }
    }

    /// # Safety
    /// An object or a filler must be there.
    #[inline]
    pub unsafe fn header(self) -> Header {
        // SAFETY: the caller's promise, and each arm undoes one arm of `set_header`.
        unsafe {
            let word = self.word().load(Relaxed);
            let descriptor = || &*word.map_addr(|address| address & !7).cast();
            match word.addr() & 3 {
                0 => Header::Plain(descriptor()),
                1 => Header::Forwarded(Self::at(word.sub(1))),
                2 => Header::Kept(descriptor()),
                _ => Header::Filler(word.addr() - 3),
            }
        }
    }

    /// # Safety
    /// The word must lie in a range that the caller is filling or collecting.
    #[inline]
    pub unsafe fn set_header(self, header: Header) {
        let raw = |descriptor: &Descriptor| ptr::from_ref(descriptor).cast::<u8>().cast_mut();
        let word = match header {
            Header::Plain(descriptor) => raw(descriptor),
            Header::Forwarded(to) => to.0.as_ptr().wrapping_add(1),
            Header::Kept(descriptor) => raw(descriptor).wrapping_add(2),
            Header::Filler(size) => ptr::without_provenance_mut(size + 3),
        };
        // SAFETY: the caller's promise.
        unsafe { self.word().store(word, Relaxed) }
    }

    /// The header is atomic because a task may look at a pinned object while its owner marks it.
    #[inline]
    unsafe fn word<'a>(self) -> &'a AtomicPtr<u8> {
        // SAFETY: the caller knows that a header is there.
        unsafe { self.0.cast().as_ref() }
    }

    /// # Safety
    /// The object must be valid, and not have been copied.
    pub unsafe fn descriptor(self) -> &'static Descriptor {
        // SAFETY: the caller's promise.
        match unsafe { self.header() } {
            Header::Plain(descriptor) | Header::Kept(descriptor) => descriptor,
            _ => unreachable!("a live object has moved or been freed"),
        }
    }

    /// Shows the pointers of the object, unless it is a holder.
    ///
    /// # Safety
    /// As for `descriptor`.
    pub unsafe fn visit_immutable(self, each: &mut dyn FnMut(Self)) {
        // SAFETY: the caller's promise.
        unsafe {
            let descriptor = self.descriptor();
            if let Some(visit) = descriptor.visit {
                let (items, count) = self.items(descriptor);
                visit(items, count, &mut Visitor::new(each));
            }
        }
    }

    /// # Safety
    /// As for `descriptor`.
    pub unsafe fn is_checked(self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.word() }.load(Relaxed).addr() & CHECKED != 0
    }

    /// # Safety
    /// As for `descriptor`.
    pub unsafe fn set_checked(self) {
        // SAFETY: the caller's promise.
        unsafe { self.word() }.fetch_or(CHECKED, Relaxed);
    }

    /// The address and the number of the object's items.
    ///
    /// # Safety
    /// `descriptor` must be the object's.
    pub unsafe fn items(self, descriptor: &Descriptor) -> (NonNull<u8>, usize) {
        // SAFETY: the descriptor says which words are there.
        unsafe {
            if descriptor.has_length {
                (self.0.add(2 * WORD), self.length().read())
            } else {
                (self.0.add(WORD), 1)
            }
        }
    }

    /// The bytes from here to the next header.
    ///
    /// # Safety
    /// As for `header`.
    pub unsafe fn size(self) -> usize {
        // SAFETY: the caller's promise; a forwarded object's copy is an object too.
        unsafe {
            match self.header() {
                Header::Plain(descriptor) | Header::Kept(descriptor) => {
                    let (items, len) = self.items(descriptor);
                    items.offset_from_unsigned(self.0) + payload_size(descriptor.stride, len)
                }
                Header::Forwarded(copy) => copy.size(),
                Header::Filler(size) => size,
            }
        }
    }
}

/// Marks `size` bytes from `start` as holding no object.
///
/// # Safety
/// As for [`Object::set_header`].
pub(crate) unsafe fn fill(start: *mut u8, size: usize) {
    if size > 0 {
        // SAFETY: the caller's promise; sizes are whole words.
        unsafe { Object::at(start).set_header(Header::Filler(size)) }
    }
}
