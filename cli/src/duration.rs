//! Lengths of time, as arguments.

use std::time::Duration;

const SECOND: u128 = 1_000_000;
const UNITS: [(&str, u128); 7] = [
    ("us", 1),
    ("ms", 1000),
    ("", SECOND),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
    ("d", 86_400 * SECOND),
];

/// A decimal number and a unit, which is seconds if it is left out. No rounding takes place.
pub fn parse(text: &str) -> Result<Duration, &'static str> {
    const EXPECTED: &str = "expected a number and one of the units us, ms, s, m, h and d, as in \
                            60, 60s, 250ms or 1.5h";
    let number = text.trim_end_matches(char::is_alphabetic);
    let (_, unit) =
        UNITS.iter().find(|(name, _)| *name == &text[number.len()..]).ok_or(EXPECTED)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = [whole, fraction].concat();
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
        return Err(EXPECTED);
    }
    let scaled = digits.parse::<u128>().ok().and_then(|digits| digits.checked_mul(*unit));
    let scale = fraction.len().try_into().ok().and_then(|places| 10_u128.checked_pow(places));
    let (scaled, scale) = scaled.zip(scale).ok_or("it has too many digits")?;
    if scaled % scale != 0 {
        return Err("a trace counts whole microseconds");
    }
    (scaled / scale).try_into().map(Duration::from_micros).map_err(|_| "it is too long")
}

/// The same, without 0.
pub fn parse_positive(text: &str) -> Result<Duration, &'static str> {
    Some(parse(text)?).filter(|duration| !duration.is_zero()).ok_or("it must be more than 0")
}
