//! How values become bytes.

use crate::MAX_NAME;

/// What is wrong with a frame whose checksum is right.
pub(crate) type Malformed = &'static str;

/// The most that a list reserves before its items have been read.
const TRUSTED_LENGTH: usize = 1024;

pub(crate) trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(input: &mut &[u8]) -> Result<Self, Malformed>;
}

/// The most bytes of a number.
pub(crate) const MAX_NUMBER: usize = 10;

#[inline]
pub(crate) fn leb128(mut number: u64, mut put: impl FnMut(u8)) {
    while number >= 0x80 {
        put(number as u8 | 0x80);
        number >>= 7;
    }
    put(number as u8);
}

/// Unsigned LEB128.
impl Wire for u64 {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        leb128(*self, |byte| out.push(byte));
    }

    #[inline(always)]
    fn take(input: &mut &[u8]) -> Result<Self, Malformed> {
        let low = |byte: u8| Self::from(byte & 0x7F);
        let (value, rest) = match **input {
            [a @ ..0x80, ref rest @ ..] => (a.into(), rest),
            [a, b @ ..0x80, ref rest @ ..] => (low(a) | Self::from(b) << 7, rest),
            [a, b, c @ ..0x80, ref rest @ ..] => (low(a) | low(b) << 7 | Self::from(c) << 14, rest),
            _ => take_long(input)?,
        };
        *input = rest;
        Ok(value)
    }
}

#[inline(never)]
fn take_long(mut input: &[u8]) -> Result<(u64, &[u8]), Malformed> {
    let (mut value, mut shift) = (0, 0);
    loop {
        let &byte = input.split_off_first().ok_or("it ends in the middle of a value")?;
        if shift == 63 && byte > 1 {
            return Err("a number has more than 64 bits");
        }
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok((value, input));
        }
        shift += 7;
    }
}

/// The difference of `value` from `last` in zigzag form, which has the sign in the lowest bit. Sets
/// `last` to `value`.
#[inline]
pub(crate) fn delta(last: &mut u64, value: u64) -> u64 {
    let delta = value.wrapping_sub(std::mem::replace(last, value)).cast_signed();
    (delta << 1 ^ delta >> 63).cast_unsigned()
}

/// Appends the difference of `value` from `last` as a zigzag varint, and sets `last` to `value`.
#[inline]
pub fn put_delta(last: &mut u64, value: u64, out: &mut Vec<u8>) {
    delta(last, value).put(out);
}

/// Reads what [`put_delta`] wrote. Returns the value, and sets `last` to it.
///
/// # Errors
/// If the input ends within the number, or that has more than 64 bits.
#[inline]
pub fn take_delta(last: &mut u64, input: &mut &[u8]) -> Result<u64, Malformed> {
    let zigzag = u64::take(input)?;
    *last = last.wrapping_add(zigzag >> 1 ^ (zigzag & 1).wrapping_neg());
    Ok(*last)
}

impl Wire for u32 {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        u64::from(*self).put(out);
    }

    #[inline]
    fn take(input: &mut &[u8]) -> Result<Self, Malformed> {
        u64::take(input)?.try_into().map_err(|_| "a number has more than 32 bits")
    }
}

impl Wire for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    #[inline]
    fn take(input: &mut &[u8]) -> Result<Self, Malformed> {
        match u64::take(input)? {
            flag @ (0 | 1) => Ok(flag == 1),
            _ => Err("a flag is neither 0 nor 1"),
        }
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        let text = crate::clip(self);
        (text.len() as u64).put(out);
        out.extend_from_slice(text.as_bytes());
    }

    fn take(input: &mut &[u8]) -> Result<Self, Malformed> {
        let len = u32::take(input)? as usize;
        if len > MAX_NAME {
            return Err("a name is longer than 1024 bytes");
        }
        let bytes = input.split_off(..len).ok_or("it ends in the middle of a name")?;
        Ok(str::from_utf8(bytes).map_err(|_| "a name is not UTF-8")?.to_owned())
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn take(input: &mut &[u8]) -> Result<Self, Malformed> {
        bool::take(input)?.then(|| T::take(input)).transpose()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Result<Self, Malformed> {
        let len = u32::take(input)? as usize;
        if len > crate::MAX_ENTRIES {
            return Err("a list has too many items");
        }
        let mut items = Self::with_capacity(len.min(TRUSTED_LENGTH));
        for _ in 0..len {
            items.push(T::take(input)?);
        }
        Ok(items)
    }
}

/// Defines structs that are stored as their fields, in order.
macro_rules! records {
    ($($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $type:ty,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)* }

        impl $crate::wire::Wire for $name {
            #[inline]
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::wire::Wire::put(&self.$field, out);)*
            }

            #[inline]
            fn take(input: &mut &[u8]) -> Result<Self, $crate::wire::Malformed> {
                Ok(Self { $($field: $crate::wire::Wire::take(input)?,)* })
            }
        }
    )*};
}

/// Defines an enum that is stored as its number. The first variant is the default.
macro_rules! choice {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $number:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub enum $name { #[default] $($(#[$doc])* $variant = $number,)* }

        impl $crate::wire::Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                out.push(*self as u8);
            }

            fn take(input: &mut &[u8]) -> Result<Self, $crate::wire::Malformed> {
                match <u64 as $crate::wire::Wire>::take(input)? {
                    $($number => Ok(Self::$variant),)*
                    _ => Err("a choice is out of range"),
                }
            }
        }
    };
}
