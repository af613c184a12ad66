//! Numbers, `true`, `false` and `null`.

use super::error::{Expected, Fault};

/// Where the one that starts at `at` ends.
#[inline(always)]
pub(super) fn end(text: &[u8], at: usize) -> Result<usize, Fault> {
    let word_end = |word: &[u8]| {
        let end = at + word.len();
        if text.get(at..end) == Some(word) { Ok(end) } else { Err((at, Expected::Value)) }
    };
    match text.get(at) {
        Some(&first @ (b'0'..=b'9' | b'-')) => number_end(text, at + usize::from(first == b'-')),
        Some(b't') => word_end(b"true"),
        Some(b'f') => word_end(b"false"),
        _ => word_end(b"null"),
    }
}

#[inline(always)]
fn number_end(text: &[u8], mut at: usize) -> Result<usize, Fault> {
    let byte = |at: usize| text.get(at).copied().unwrap_or(0);
    at = if byte(at) == b'0' { at + 1 } else { digits_end(text, at)? };
    if byte(at) == b'.' {
        at = digits_end(text, at + 1)?;
    }
    if byte(at) | 0x20 == b'e' {
        let signed = matches!(byte(at + 1), b'+' | b'-');
        at = digits_end(text, at + 1 + usize::from(signed))?;
    }
    Ok(at)
}

#[inline(always)]
fn digits_end(bytes: &[u8], start: usize) -> Result<usize, Fault> {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    let mut at = start;
    // Eight at a time, because a branch for each digit would often be mispredicted.
    loop {
        let Some(eight) = bytes.get(at..).and_then(<[u8]>::first_chunk) else {
            at += bytes.iter().skip(at).take_while(|byte| byte.is_ascii_digit()).count();
            break;
        };
        let values = u64::from_le_bytes(*eight) ^ (EACH * u64::from(b'0'));
        let others = (values.wrapping_add(EACH * (0x80 - 10)) | values) & (EACH * 0x80);
        at += others.trailing_zeros() as usize / 8;
        if others != 0 {
            break;
        }
    }
    if at > start { Ok(at) } else { Err((at, Expected::Digit)) }
}
