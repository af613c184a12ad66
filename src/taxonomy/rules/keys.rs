//! Recognises the keys that the rule for `input` acts on.

use wide::u8x16;

use crate::json::Text;

pub(super) const INTERNAL_FLAGS: [&str; 4] =
    ["_authorized", "_protection_override", "_full", "_async"];

pub(super) const DEFAULT_CREDENTIALS: [&str; 13] = [
    "authorization",
    "proxy-authorization",
    "cookie",
    "set-cookie",
    "x-api-key",
    "api-key",
    "password",
    "secret",
    "client-secret",
    "token",
    "access-token",
    "refresh-token",
    "private-key",
];

/// The credential keys, and a sieve that rules out most other keys by their last three bytes.
#[derive(Debug)]
pub(super) struct Keys {
    /// As [`fold`] gives them.
    credentials: Vec<String>,
    /// For each place from the end and each byte, a bit for each name that could have it there.
    endings: [[u16; 256]; 3],
}

/// Stands for every name once a byte has been seen that folding may move or change.
const UNSURE: u16 = 1 << 15;

impl Keys {
    pub fn new(credentials: &[impl AsRef<str>]) -> Self {
        let folded = |name: &str| fold(name.chars()).collect::<String>();
        let credentials: Vec<_> = credentials.iter().map(|name| folded(name.as_ref())).collect();
        let mut endings = [[0; 256]; 3];
        for (index, name) in credentials.iter().chain(&INTERNAL_FLAGS.map(folded)).enumerate() {
            let bit = 1 << (index % 15);
            let mut bytes = name.bytes().rev();
            for place in &mut endings {
                // Before a short name's first byte comes the opening quote, and then anything.
                let byte = bytes.next();
                for (other, names) in (0..=u8::MAX).zip(place) {
                    if byte.is_none_or(|byte| byte.eq_ignore_ascii_case(&other)) {
                        *names |= bit;
                    }
                }
            }
        }
        for place in &mut endings {
            for (byte, names) in (0..=u8::MAX).zip(place) {
                if matches!(byte, b'-' | b'_' | 0x80..) {
                    *names |= UNSURE;
                }
            }
        }
        Self { credentials, endings }
    }

    #[cfg(any(feature = "server", test))]
    pub fn is_credential(&self, key: &str) -> bool {
        self.has_credential(|| key.chars())
    }

    pub fn is_written_credential(&self, key: Text) -> bool {
        self.may_end(key.escaped().as_bytes())
            && self.has_credential(|| key.chars().map(|(char, _)| char))
    }

    fn has_credential<I: Iterator<Item = char>>(&self, key: impl Fn() -> I) -> bool {
        self.credentials.iter().any(|name| fold(key()).eq(name.chars()))
    }

    /// False only if no key in `json` is a credential or a flag. It looks at what stands before
    /// each colon, without minding which colons are inside strings.
    #[inline]
    pub fn may_be_in(&self, json: &[u8]) -> bool {
        let may_be_before = |colon: usize| match json[..colon].trim_ascii_end() {
            // An escaped quote: JSON inside a string.
            [.., other, b'\\', b'"'] if *other != b'\\' => false,
            [before @ .., b'"'] => self.may_end(before),
            _ => false,
        };
        any_colon(json, may_be_before)
    }

    /// False only if `text` does not end with a credential or a flag, however written.
    #[inline]
    fn may_end(&self, text: &[u8]) -> bool {
        let [.., third, second, last] = *text else { return true };
        let [last, second, third] = [
            self.endings[0][usize::from(last)],
            self.endings[1][usize::from(second)],
            self.endings[2][usize::from(third)],
        ];
        // An escape that reaches into the last three bytes starts within the last eight.
        let has_escape = match text.last_chunk::<16>() {
            Some(&tail) => matches(tail, b'\\') >> 8 != 0,
            None => text.contains(&b'\\'),
        };
        let unsure = (last & UNSURE != 0)
            | (last != 0) & (second & UNSURE != 0)
            | (last & second != 0) & (third & UNSURE != 0);
        has_escape | unsure | (last & second & third != 0)
    }
}

/// Colons are so close together in JSON that one mask for 64 bytes beats a search for each.
#[inline]
fn any_colon(json: &[u8], test: impl Fn(usize) -> bool) -> bool {
    let mut padded = [0; 64];
    for start in (0..json.len()).step_by(64) {
        // The last block overlaps the one before, as a padded copy is slow to read.
        let end = json.len().min(start + 64);
        let (block, overlap) = match json[..end].last_chunk::<64>() {
            Some(block) => (block, start + 64 - end),
            None => {
                padded[..end].copy_from_slice(json);
                (&padded, 0)
            }
        };
        let lanes = block.as_chunks().0.iter().rev();
        let mut colons =
            lanes.fold(0, |colons, &lane| colons << 16 | matches(lane, b':')) >> overlap;
        while colons != 0 {
            if test(start + colons.trailing_zeros() as usize) {
                return true;
            }
            colons &= colons - 1;
        }
    }
    false
}

/// A bit for each byte that is `byte`.
#[inline]
fn matches(lane: [u8; 16], byte: u8) -> u64 {
    u8x16::from(lane).simd_eq(u8x16::splat(byte)).to_bitmask().into()
}

fn fold(name: impl Iterator<Item = char>) -> impl Iterator<Item = char> {
    name.filter(|char| !matches!(char, '-' | '_')).flat_map(char::to_lowercase)
}
