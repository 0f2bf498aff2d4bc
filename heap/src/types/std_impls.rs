//! `Trace` for the standard library's types.
//!
//! Locks, cells and shared owners are left out: a pointer in one could change behind the
//! collector's back, or be reached from outside the heap. Collections that own their elements are
//! in. They need `Drop`, so they can be a scope's result or a loop's state but not an object.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::num::{NonZero, Saturating, Wrapping};
use std::ops::{Bound, ControlFlow, Range};
use std::sync::atomic;

use crate::{Kind, Relocator, Trace};

macro_rules! pointer_free {
    ($($ty:ty),* $(,)?) => {$(
        // SAFETY: the type has no heap pointers and no lifetime.
        unsafe impl Trace for $ty {
            type Kind = Self;
            const HAS_POINTERS: bool = false;
            #[inline]
            fn relocate(&mut self, _: &mut Relocator<'_>) {}
        }
        // SAFETY: there is no lifetime to replace.
        unsafe impl Kind for $ty {
            type At<'h> = Self;
        }
    )*};
}

macro_rules! integers {
    ($($ty:ty),*) => { pointer_free!($($ty, NonZero<$ty>, Wrapping<$ty>, Saturating<$ty>, Range<$ty>),*); };
}

integers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
pointer_free!((), bool, char, f32, f64, &'static str, String, std::convert::Infallible);
pointer_free!(std::cmp::Ordering, std::time::Duration, std::time::Instant, std::time::SystemTime);
pointer_free!(tallyheap_accounting::Bytes);
pointer_free!(atomic::AtomicBool, atomic::AtomicUsize, atomic::AtomicIsize);
pointer_free!(atomic::AtomicU8, atomic::AtomicU16, atomic::AtomicU32, atomic::AtomicU64);
pointer_free!(atomic::AtomicI8, atomic::AtomicI16, atomic::AtomicI32, atomic::AtomicI64);

/// Implements both traits for a type that is `$ty` over its parameters, and `$at` at a lifetime.
macro_rules! structure {
    ([$($param:ident),*] $(const $n:ident)? $ty:ty, $kind:ty, $at:ty { $($methods:tt)* }) => {
        // SAFETY: the type owns its parts, and the methods go through each of them once.
        unsafe impl<$($param: Trace,)* $(const $n: usize)?> Trace for $ty {
            type Kind = $kind;
            const HAS_POINTERS: bool = false $(|| $param::HAS_POINTERS)*;
            $($methods)*
        }
        // SAFETY: the lifetime is replaced in every parameter, and the type has none of its own.
        unsafe impl<$($param: Kind,)* $(const $n: usize)?> Kind for $ty {
            type At<'h> = $at;
        }
    };
}

/// A type that a `match` takes apart: each pattern with the parts that it binds.
macro_rules! variants {
    ($name:ident<$($param:ident),*>: $($variant:ident $(($part:ident))?),*) => {
        structure!([$($param),*] $name<$($param),*>, $name<$($param::Kind),*>, $name<$($param::At<'h>),*> {
            #[inline]
            fn relocate(&mut self, relocator: &mut Relocator<'_>) {
                match self { $(Self::$variant $(($part))? => { $($part.relocate(relocator))? })* }
            }
        });
    };
}

variants!(Option<T>: None, Some(value));
variants!(Result<T, E>: Ok(value), Err(error));
variants!(ControlFlow<B, C>: Break(result), Continue(state));
variants!(Bound<T>: Included(end), Excluded(end), Unbounded);

macro_rules! tuples {
    ([$($param:ident $index:tt)*] $next:ident $next_index:tt $($rest:tt)*) => {
        tuples!(@one $($param $index)* $next $next_index);
        tuples!([$($param $index)* $next $next_index] $($rest)*);
    };
    ([$($done:tt)*]) => {};
    (@one $($param:ident $index:tt)*) => {
        structure!([$($param),*] ($($param,)*), ($($param::Kind,)*), ($($param::At<'h>,)*) {
            #[inline]
            fn relocate(&mut self, relocator: &mut Relocator<'_>) {
                $(self.$index.relocate(relocator);)*
            }
        });
    };
}

tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);

/// A type whose parts an iterator yields.
macro_rules! sequence {
    ($(const $n:ident)? $ty:ty, $kind:ty, $at:ty) => {
        structure!([T] $(const $n)? $ty, $kind, $at {
            #[inline]
            fn relocate(&mut self, relocator: &mut Relocator<'_>) {
                if T::HAS_POINTERS {
                    relocator.count_work(self.len() * size_of::<T>());
                    for item in self.iter_mut() {
                        item.relocate(relocator);
                        // A type with a destructor is a root. Finishing each item keeps the work
                        // list short; inside an object it would recurse.
                        if std::mem::needs_drop::<Self>() {
                            relocator.drain();
                        }
                    }
                }
            }
        });
    };
}

sequence!(const N [T; N], [T::Kind; N], [T::At<'h>; N]);
sequence!(Vec<T>, Vec<T::Kind>, Vec<T::At<'h>>);
sequence!(VecDeque<T>, VecDeque<T::Kind>, VecDeque<T::At<'h>>);
sequence!(Box<[T]>, Box<[T::Kind]>, Box<[T::At<'h>]>);

structure!([T] PhantomData<T>, PhantomData<T::Kind>, PhantomData<T::At<'h>> {
    #[inline]
    fn relocate(&mut self, _: &mut Relocator<'_>) {}
});
