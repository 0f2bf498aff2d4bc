//! The implementations of `Trace` that many types share.

/// Implements `Trace` and `Kind` for a type with no heap pointers and no heap lifetime.
macro_rules! pointer_free {
    ([$($generics:tt)*] $ty:ty, |$a:ident, $b:ident| $same:expr) => {
        // SAFETY: the type has no heap pointers.
        unsafe impl<$($generics)*> $crate::Trace for $ty {
            type Kind = Self;
            const HAS_POINTERS: bool = false;
            #[inline]
            fn relocate(&mut self, _: &mut $crate::Relocator<'_>) {}
            #[inline]
            fn visit(&self, _: &mut $crate::Visitor<'_>) {}
            #[inline]
            fn same(&self, $b: &Self) -> bool {
                let $a = self;
                $same
            }
        }
        // SAFETY: there is no lifetime to replace.
        unsafe impl<$($generics)*> $crate::Kind for $ty {
            type At<'h> = Self;
        }
    };
}

/// The items of `Trace` for a type whose field `object` points to an object of the given shape.
macro_rules! pointer_methods {
    ($shape:ty) => {
        const HAS_POINTERS: bool = true;

        #[inline]
        fn relocate(&mut self, relocator: &mut $crate::Relocator<'_>) {
            // SAFETY: the pointer's invariant. A relocator is lent only to values whose pointers
            // were valid when its collection began.
            self.object = unsafe { relocator.forward::<$shape>(self.object) };
        }

        #[inline]
        fn visit(&self, visitor: &mut $crate::Visitor<'_>) {
            visitor.pointer(self.object);
        }

        #[inline]
        fn same(&self, other: &Self) -> bool {
            self.object == other.object
        }
    };
}
