//! Values known at compile time, and looking a value up among them.

use foldhash::HashMap;

use crate::json::Text;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Constant {
    Undefined,
    Null,
    Bool(bool),
    Number(f64),
    String(Box<str>),
}

/// A primitive other than a string, as bits that are equal when `===` holds. `NaN` has none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Scalar(u64);

impl Scalar {
    // Bit patterns of NaNs, which no other number has.
    pub const UNDEFINED: Self = Self(u64::MAX);
    pub const NULL: Self = Self(u64::MAX - 1);

    pub fn bool(bool: bool) -> Self {
        Self(u64::MAX - 2 - u64::from(bool))
    }

    pub fn number(number: f64) -> Option<Self> {
        // Adding zero turns -0 into 0.
        (!number.is_nan()).then(|| Self((number + 0.0).to_bits()))
    }
}

/// Distinct constants, numbered in the order in which they were added.
#[derive(Clone, Default)]
pub(super) struct Constants {
    strings: HashMap<Box<str>, usize>,
    scalars: HashMap<Scalar, usize>,
    /// The string, while there is just one: comparing is cheaper than hashing.
    only_string: Option<(Box<str>, usize)>,
    longest: usize,
}

impl Constants {
    /// The constant's number, or `None` for `NaN`, which equals nothing.
    pub fn add(&mut self, constant: &Constant) -> Option<usize> {
        let next = self.strings.len() + self.scalars.len();
        let scalar = match constant {
            Constant::Undefined => Scalar::UNDEFINED,
            Constant::Null => Scalar::NULL,
            Constant::Bool(bool) => Scalar::bool(*bool),
            Constant::Number(number) => Scalar::number(*number)?,
            Constant::String(string) => {
                let number = *self.strings.entry(string.clone()).or_insert(next);
                self.only_string = (self.strings.len() == 1).then(|| (string.clone(), number));
                self.longest = self.longest.max(string.len());
                return Some(number);
            }
        };
        Some(*self.scalars.entry(scalar).or_insert(next))
    }

    #[inline]
    pub fn find_scalar(&self, scalar: Scalar) -> Option<usize> {
        self.scalars.get(&scalar).copied()
    }

    #[inline]
    pub fn find_str(&self, string: &str) -> Option<usize> {
        match &self.only_string {
            Some((only, number)) => (**only == *string).then_some(*number),
            None if string.len() > self.longest => None,
            None => self.strings.get(string).copied(),
        }
    }

    /// `buffer` is room to decode in.
    #[inline]
    pub fn find_text(&self, text: Text, buffer: &mut String) -> Option<usize> {
        if let Some((only, number)) = &self.only_string {
            return text.is(only).then_some(*number);
        }
        // An escape takes at most six bytes for each byte that it stands for.
        if text.escaped().len() > 6 * self.longest {
            return None;
        }
        if !text.has_escapes() {
            return self.find_str(text.escaped());
        }
        buffer.clear();
        text.decode_into(buffer);
        self.find_str(buffer)
    }
}
