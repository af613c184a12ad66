//! The kinds of value that a payload's field can hold.

use std::borrow::Cow;

use super::Mismatch;
use crate::event::EventError;
use crate::json::{Kind, Raw, write_string};

pub(in crate::taxonomy) type Str<'a> = Cow<'a, str>;

pub(in crate::taxonomy) trait Field<'a>: Sized {
    const OPTIONAL: bool = false;

    fn typescript() -> String;

    fn write(&self, out: &mut Vec<u8>) -> Result<(), EventError>;

    fn read(raw: Raw<'a>) -> Result<Self, Mismatch>;

    fn is_absent(&self) -> bool {
        false
    }

    fn read_absent() -> Result<Self, Mismatch> {
        Err(Mismatch::new("is missing"))
    }
}

#[inline]
pub(super) fn write_token(out: &mut Vec<u8>, token: &str) -> Result<(), EventError> {
    out.extend_from_slice(token.as_bytes());
    Ok(())
}

impl<'a> Field<'a> for Str<'a> {
    fn typescript() -> String {
        "string".into()
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) -> Result<(), EventError> {
        write_string(out, self);
        Ok(())
    }

    fn read(raw: Raw<'a>) -> Result<Self, Mismatch> {
        Ok(raw.as_text().ok_or_else(|| Mismatch::wrong_kind("a string", raw))?.decode())
    }
}

impl Field<'_> for bool {
    fn typescript() -> String {
        "boolean".into()
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) -> Result<(), EventError> {
        write_token(out, if *self { "true" } else { "false" })
    }

    fn read(raw: Raw) -> Result<Self, Mismatch> {
        raw.json().parse().map_err(|_| Mismatch::wrong_kind("a boolean", raw))
    }
}

/// JSON has no NaN or infinity. Like JavaScript we write `null`, which then reads as NaN.
impl Field<'_> for f64 {
    fn typescript() -> String {
        "number".into()
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) -> Result<(), EventError> {
        let mut digits = ryu_js::Buffer::new();
        write_token(out, if self.is_finite() { digits.format_finite(*self) } else { "null" })
    }

    fn read(raw: Raw) -> Result<Self, Mismatch> {
        if raw.kind() == Kind::Null { Ok(f64::NAN) } else { read_number(raw) }
    }
}

fn read_number(raw: Raw) -> Result<f64, Mismatch> {
    raw.json().parse().map_err(|_| Mismatch::wrong_kind("a number", raw))
}

/// Other languages write whole numbers as `3.0` or `1e21` too. One that is too large saturates.
macro_rules! whole_numbers {
    ($($type:ty),+) => {$(
        impl Field<'_> for $type {
            fn typescript() -> String {
                f64::typescript()
            }

            #[inline]
            fn write(&self, out: &mut Vec<u8>) -> Result<(), EventError> {
                write_token(out, itoa::Buffer::new().format(*self))
            }

            fn read(raw: Raw) -> Result<Self, Mismatch> {
                raw.json().parse().or_else(|_| match read_number(raw)? {
                    n if n.trunc() != n => Err(Mismatch::new("must be a whole number")),
                    n if n < 0.0 && Self::MIN == 0 => Err(Mismatch::new("must not be negative")),
                    n => Ok(n as Self),
                })
            }
        }
    )+};
}

whole_numbers!(u64, i64);

impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    const OPTIONAL: bool = true;

    fn typescript() -> String {
        T::typescript()
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) -> Result<(), EventError> {
        match self {
            Some(value) => value.write(out),
            None => write_token(out, "null"),
        }
    }

    fn read(raw: Raw<'a>) -> Result<Self, Mismatch> {
        if raw.kind() == Kind::Null { Ok(None) } else { T::read(raw).map(Some) }
    }

    #[inline]
    fn is_absent(&self) -> bool {
        self.is_none()
    }

    fn read_absent() -> Result<Self, Mismatch> {
        Ok(None)
    }
}

impl<'a, T: Field<'a>> Field<'a> for Vec<T> {
    fn typescript() -> String {
        T::typescript() + "[]"
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<(), EventError> {
        out.push(b'[');
        for (index, item) in self.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            item.write(out)?;
        }
        write_token(out, "]")
    }

    fn read(raw: Raw<'a>) -> Result<Self, Mismatch> {
        if raw.kind() != Kind::Array {
            return Err(Mismatch::wrong_kind("an array", raw));
        }
        let read_item = |(index, item)| {
            T::read(item).map_err(|mismatch| mismatch.inside(format_args!("[{index}]")))
        };
        raw.items().enumerate().map(read_item).collect()
    }
}
