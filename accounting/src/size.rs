//! Sizes as people type them.

use std::str::FromStr;
use std::{error, fmt};

use crate::Bytes;

/// Why a text is no size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParseBytesError(&'static str);

impl fmt::Display for ParseBytesError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl error::Error for ParseBytesError {}

/// Reads a number with an optional unit. Every unit is a power of 1024, however it is spelled:
/// `512M`, `512MiB`, `512 mb` and `0.5G` are the same.
impl FromStr for Bytes {
    type Err = ParseBytesError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_size(text.trim()).map(Self::new).map_err(ParseBytesError)
    }
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    const EXPECTED: &str = "expected a size such as 512M, 512MiB or 0.5G";
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = (&text[..digits], text[digits..].trim_start().to_ascii_lowercase());
    let power = match unit.as_bytes() {
        [] | [b'b'] => Some(0),
        [prefix] | [prefix, b'b' | b'i'] | [prefix, b'i', b'b'] => {
            b"kmgt".iter().position(|known| known == prefix).map(|index| index + 1)
        }
        _ => None,
    };
    let (Some(power), Ok(value)) = (power, number.parse::<f64>()) else {
        return Err(EXPECTED);
    };
    if power == 0 && number.contains('.') {
        return Err("a fraction needs a unit, as in 0.5G");
    }
    let bytes = value * (1u64 << (10 * power)) as f64;
    // Below this every whole number is exact, and no machine comes near it.
    if bytes < (1u64 << f64::MANTISSA_DIGITS) as f64 {
        Ok(bytes as u64)
    } else {
        Err("it is too large")
    }
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn every_spelling_of_a_size_is_binary() {
        for text in [
            "512M",
            "512MiB",
            "512 mb",
            "512Mi",
            "0.5G",
            ".5 GB",
            "524288k",
            "536870912",
            "536870912 B",
        ] {
            assert_eq!(parse_size(text), Ok(512 * 1024 * 1024), "{text}");
        }
        assert_eq!(parse_size("2t"), Ok(2 << 40));
    }

    #[test]
    fn nonsense_is_refused() {
        for text in [
            "M",
            "-1G",
            "1,5G",
            "1.2.3M",
            "1e9",
            "NaN",
            "12 parsecs",
            "5 M B",
            "1.5",
            "9999999T",
            "５M",
        ] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
