//! Turns UTF-16 and UTF-32 into UTF-8.

use std::path::Path;

/// Decodes a file that begins with the byte order mark of UTF-16 or UTF-32, and returns any other
/// as it is. UTF-8's own mark needs no care: it is not a letter.
pub fn to_utf8(bytes: Vec<u8>, path: &Path) -> Vec<u8> {
    // Each space and line end has a zero byte in the wide encodings. UTF-8 text has none.
    let doubt = match (bytes.as_slice(), bytes.contains(&0)) {
        ([0xff, 0xfe, 0, 0, rest @ ..], _) => return utf32(rest, u32::from_le_bytes),
        ([0, 0, 0xfe, 0xff, rest @ ..], _) => return utf32(rest, u32::from_be_bytes),
        ([0xff, 0xfe, rest @ ..], true) => return utf16(rest, u16::from_le_bytes),
        ([0xfe, 0xff, rest @ ..], true) => return utf16(rest, u16::from_be_bytes),
        ([0xff, 0xfe, _, ..] | [0xfe, 0xff, _, ..], false) => "has only the mark of UTF-16",
        ([1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..], _) => {
            "looks like UTF-16 but has no mark"
        }
        _ => return bytes,
    };
    eprintln!("word_index: warning: {} {doubt}; reading it as UTF-8", path.display());
    bytes
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Vec<u8> {
    encode(char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit)).map(Result::ok))
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Vec<u8> {
    encode(bytes.as_chunks().0.iter().copied().map(unit).map(char::from_u32))
}

/// A unit that is no character ends a word, as a bad byte does in UTF-8.
fn encode(chars: impl Iterator<Item = Option<char>>) -> Vec<u8> {
    chars.map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect::<String>().into_bytes()
}
