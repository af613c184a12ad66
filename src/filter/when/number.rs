//! JavaScript's numbers: how they are read from text, and where its arithmetic is not Rust's.

/// JavaScript's white space, which differs from Unicode's in U+0085 and U+FEFF.
pub(super) fn is_space(char: char) -> bool {
    char == '\u{feff}' || char.is_whitespace() && char != '\u{85}'
}

#[inline]
pub(super) fn from_json(json: &str) -> f64 {
    let digit =
        |whole: i64, byte: u8| byte.is_ascii_digit().then(|| whole * 10 + i64::from(byte - b'0'));
    match if json.len() <= 15 { json.bytes().try_fold(0, digit) } else { None } {
        Some(whole) => whole as f64,
        None => json.parse().unwrap_or(f64::NAN),
    }
}

/// `Number(text)`.
pub(super) fn from_text(text: &str) -> f64 {
    let text = text.trim_matches(is_space);
    match radix_prefix(text) {
        Some(radix) if digit_count(&text[2..], radix) == text.len() - 2 => {
            from_digits(&text[2..], radix)
        }
        _ if text.is_empty() => 0.0,
        _ if decimal_len(text) == text.len() => text.parse().unwrap_or(f64::NAN),
        _ => f64::NAN,
    }
}

pub(super) fn parse_float(text: &str) -> f64 {
    let text = text.trim_start_matches(is_space);
    text[..decimal_len(text)].parse().unwrap_or(f64::NAN)
}

pub(super) fn parse_int(text: &str, radix: u32) -> f64 {
    let text = text.trim_start_matches(is_space);
    let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (text, radix) = match radix {
        0 | 16 if radix_prefix(text) == Some(16) => (&text[2..], 16),
        0 => (text, 10),
        2..=36 => (text, radix),
        _ => return f64::NAN,
    };
    sign * from_digits(&text[..digit_count(text, radix)], radix)
}

pub(super) fn radix_prefix(text: &str) -> Option<u32> {
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => Some(16),
        [b'0', b'o' | b'O', ..] => Some(8),
        [b'0', b'b' | b'B', ..] => Some(2),
        _ => None,
    }
}

pub(super) fn digit_count(text: &str, radix: u32) -> usize {
    text.bytes().take_while(|&byte| char::from(byte).is_digit(radix)).count()
}

fn from_digits(digits: &str, radix: u32) -> f64 {
    if radix == 10 || digits.is_empty() {
        return digits.parse().unwrap_or(f64::NAN);
    }
    let (mut leading, mut scale) = (0u128, 1.0);
    for digit in digits.chars().filter_map(|char| char.to_digit(radix)) {
        if leading >> 120 == 0 {
            leading = leading * u128::from(radix) + u128::from(digit);
        } else {
            // Digits this far down can only break a tie in the rounding.
            leading |= u128::from(digit != 0);
            scale *= f64::from(radix);
        }
    }
    leading as f64 * scale
}

/// The length of the longest signed decimal number that `text` starts with.
fn decimal_len(text: &str) -> usize {
    let sign_end = |at: usize| at + usize::from(text[at..].starts_with(['+', '-']));
    let digits_end = |at: usize| at + digit_count(&text[at..], 10);
    let start = sign_end(0);
    if text[start..].starts_with("Infinity") {
        return start + "Infinity".len();
    }
    let mut end = digits_end(start);
    if text[end..].starts_with('.') {
        end = digits_end(end + 1);
    }
    if matches!(&text[start..end], "" | ".") {
        return 0;
    }
    if text[end..].starts_with(['e', 'E']) {
        let exponent = sign_end(end + 1);
        if digits_end(exponent) > exponent {
            return digits_end(exponent);
        }
    }
    end
}

/// The number that `key` names, if it is written as JavaScript writes an array index.
pub(super) fn array_index(key: &str) -> Option<usize> {
    let is_canonical = key == "0" || matches!(key.as_bytes().first(), Some(b'1'..=b'9'));
    let index: u32 = is_canonical.then(|| key.parse().ok())??;
    (index < u32::MAX).then_some(index as usize)
}

pub(super) fn to_uint32(number: f64) -> u32 {
    number.trunc().rem_euclid(4_294_967_296.0) as u32
}

/// Halves go up, and the sign of zero is kept.
pub(super) fn round(number: f64) -> f64 {
    let floor = number.floor();
    (if number - floor >= 0.5 { floor + 1.0 } else { floor }).copysign(number)
}

pub(super) fn power(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { base.powf(exponent) }
}
