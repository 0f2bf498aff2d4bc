//! The size and the layout of each type of object.

use std::any::type_name;
use std::marker::PhantomData;
use std::ptr::NonNull;

use tallyheap_accounting::Bytes;
use tallyheap_chunks::MAX_ALIGN;
use tallyheap_profile::{Label, SiteId};

use super::{Locks, Object, OwnObjects, Relocator, Slot, Trace, Visitor, WORD, find_pointer};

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

/// Appends the pointers in `count` items from the given address, which lie `step` bytes apart.
/// The last argument, as far as it reaches, gets the list's length after each item.
pub(crate) type Pointers =
    unsafe fn(NonNull<u8>, usize, usize, &Locks, &mut Vec<Object>, &mut [usize]);

/// What a header points to: a [`Shape`] for code that has lost the type. Its alignment leaves the
/// header four bits.
#[derive(Clone, Copy)]
#[repr(align(16))]
pub(crate) struct Descriptor {
    pub stride: usize,
    pub align: usize,
    pub has_length: bool,
    /// `None` if the items hold no pointers, as is `pointers`.
    pub scan: Option<Scan>,
    pub pointers: Option<Pointers>,
    /// `None` unless the items are slots that can hold pointers.
    pub relocate_slot: Option<RelocateSlot>,
    /// Whether all pointers of a valid object that is no holder are to checked ones of these.
    pub has_checked_children: unsafe fn(Object, &OwnObjects) -> bool,
    pub type_name: fn() -> &'static str,
    /// The profiler sets these two in its own copies.
    pub label: Option<Label>,
    pub site: SiteId,
}

impl Descriptor {
    /// For an object of this type and `size`.
    pub fn placement(&self, size: usize) -> Placement {
        Placement { size, offset: if self.has_length { 2 * WORD } else { WORD }, align: self.align }
    }
}

/// Relocates the value in one slot that other tasks may be using: given the holder's first slot, the
/// index, and whether to store the new pointers.
pub(crate) type RelocateSlot = unsafe fn(NonNull<u8>, usize, bool, &mut Relocator<'_>);

/// The [`Pointers`] of a shape.
///
/// # Safety
/// The items must be those of finished objects of that shape, which stay put.
unsafe fn pointers<S: Shape>(
    items: NonNull<u8>,
    count: usize,
    step: usize,
    locks: &Locks,
    found: &mut Vec<Object>,
    ends: &mut [usize],
) {
    // With room for the usual number, the length can stay in a register.
    found.reserve((count * (size_of::<S::Item>() / WORD)).min(4096));
    let mut beyond = Vec::new();
    let (known, room, mut len) = (found.len(), found.spare_capacity_mut(), 0);
    for index in 0..count {
        let mut push = |object| {
            match room.get_mut(len) {
                Some(place) => _ = place.write(object),
                None => {
                    std::hint::cold_path();
                    beyond.push(object)
                }
            }
            len += 1;
        };
        let visitor = &mut Visitor::new(&mut push);
        // SAFETY: the caller's promise. Other tasks may write a slot, so that is read atomically.
        unsafe {
            let item = items.add(index * step);
            if S::MUTABLE {
                Slot::<S::Item>::new(item, 0).load(locks).visit(visitor);
            } else {
                item.cast::<S::Item>().as_ref().visit(visitor);
            }
        }
        if let Some(end) = ends.get_mut(index) {
            *end = known + len;
        }
    }
    // SAFETY: so many have been written.
    unsafe { found.set_len(known + len - beyond.len()) };
    if !beyond.is_empty() {
        found.append(&mut beyond);
    }
}

/// # Safety
/// `object` must be valid, and have the shape `S`.
unsafe fn has_checked_children<S: Shape>(object: Object, own: &OwnObjects) -> bool {
    // SAFETY: the object is valid, and so is all that it points to. Slots are not read.
    unsafe {
        let is_unknown = |child| !(own.contains(child) && child.is_checked());
        S::MUTABLE
            || S::STRIDE == 0
            || S::slice(object).as_ref().iter().all(|item| find_pointer(item, is_unknown).is_none())
    }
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
        align: Self::ALIGN,
        has_length: Self::HAS_LENGTH,
        scan: if Self::Item::HAS_POINTERS { Some(Relocator::scan::<Self>) } else { None },
        pointers: if Self::Item::HAS_POINTERS && Self::STRIDE > 0 {
            Some(pointers::<Self>)
        } else {
            None
        },
        has_checked_children: has_checked_children::<Self>,
        type_name: Self::type_name,
        label: None,
        site: 0,
        relocate_slot: if Self::Item::HAS_POINTERS && Self::MUTABLE {
            Some(Relocator::relocate_slot::<Self::Item>)
        } else {
            None
        },
    };

    /// What profiles call it.
    fn type_name() -> &'static str;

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

impl<T: Trace> Shape for Single<T> {
    type Item = T;
    const HAS_LENGTH: bool = false;

    fn type_name() -> &'static str {
        type_name::<T>()
    }
}

impl<T: Trace> Shape for Items<T> {
    type Item = T;
    const HAS_LENGTH: bool = true;

    fn type_name() -> &'static str {
        type_name::<[T]>()
    }
}

impl Shape for Text {
    type Item = u8;
    const HAS_LENGTH: bool = true;

    fn type_name() -> &'static str {
        "str"
    }
}
