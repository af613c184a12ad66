//! Values known at compile time, and looking a value up among them.

use foldhash::HashMap;

use super::names::Names;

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

/// Where a clause leads: to one of an equality's choices, to 0 if it is another clause that holds,
/// or nowhere.
pub(super) type Way = Option<usize>;

/// Distinct constants, numbered in the order in which they were added.
#[derive(Clone, Default)]
pub(super) struct Constants {
    pub strings: Names,
    scalars: HashMap<Scalar, usize>,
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
            Constant::String(string) => return Some(self.strings.add(string, next)),
        };
        Some(*self.scalars.entry(scalar).or_insert(next))
    }

    #[inline]
    pub fn find_scalar(&self, scalar: Scalar) -> Option<usize> {
        self.scalars.get(&scalar).copied()
    }
}
