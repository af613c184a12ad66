//! Faults in JSON text, and the words for them.

/// Why some text is not JSON, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at byte {}", offset + 1)]
pub struct JsonError {
    offset: usize,
    cause: &'static str,
}

impl JsonError {
    /// How many bytes come before the fault.
    pub fn offset(&self) -> usize {
        self.offset
    }

    pub(crate) fn not_utf8(offset: usize) -> Self {
        Self { offset, cause: "invalid UTF-8" }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Expected {
    Value,
    Key,
    Colon,
    ObjectEnd,
    ArrayEnd,
    Digit,
    StringByte,
    LessNesting,
    End,
}

pub(super) type Fault = (usize, Expected);

#[cold]
pub(super) fn explain(text: &str, (offset, expected): Fault) -> JsonError {
    let rest = text.as_bytes().get(offset..).unwrap_or_default();
    let cause = match (expected, rest) {
        (Expected::StringByte, []) => "unclosed string",
        (Expected::StringByte, [b'\\', ..]) => "invalid escape in a string",
        (Expected::StringByte, _) => "unescaped control character in a string",
        (Expected::LessNesting, _) => "nesting deeper than 128 levels",
        (Expected::End, _) => "text after the value",
        (_, []) => "unexpected end of the text",
        _ if rest.starts_with(b"NaN") => "NaN is not JSON (write null)",
        _ if rest.starts_with(b"Infinity") => "Infinity is not JSON (write null)",
        (Expected::Value | Expected::Key, [b'\'', ..]) => "JSON strings take double quotes",
        (Expected::Value, _) => "expected a value",
        (Expected::Key, _) => "expected a quoted key",
        (Expected::Colon, _) => "expected `:`",
        (Expected::ObjectEnd, _) => "expected `,` or `}`",
        (Expected::ArrayEnd, _) => "expected `,` or `]`",
        (Expected::Digit, _) => "expected a digit",
    };
    JsonError { offset, cause }
}
