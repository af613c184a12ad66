//! An expression as a tree. The parser builds it, and the planner fills in the fast forms.

use std::cmp::Ordering;
use std::ops::Range;

use super::Throw;
use super::constant::{Constant, Constants};
use super::fields::Slot;
use super::needle::{Needle, Place};
use super::regex::Regex;

pub(super) struct Expr {
    pub kind: Kind,
    /// Where it stands in the source.
    pub span: Range<usize>,
    /// The number of levels beneath it.
    pub height: usize,
}

pub(super) enum Kind {
    Constant(Constant),
    Event,
    /// An arrow function's parameter, by its place on the stack.
    Local(usize),
    Regex(Box<Regex>),
    Template(Vec<Expr>),
    Array(Vec<Expr>),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<[Expr; 2]>),
    Logic(Logic, Vec<Expr>),
    Conditional(Box<[Expr; 3]>),
    Call(Function, Vec<Expr>),
    /// Property reads and method calls, all of which a `?.` skips to the end of.
    Chain(Box<Expr>, Vec<Link>),
    /// Planned: `event.<field>`.
    Field(Field),
    /// Planned: an equality with one of some constants.
    OneOf(Box<OneOf>),
    /// Planned: `<`, `<=`, `>` or `>=` with a constant number on the right.
    Threshold(Binary, Box<Expr>, f64),
    /// Planned: `/…/.test(subject)`.
    RegexTest(Box<Regex>, Box<Expr>),
}

pub(super) struct OneOf {
    pub subject: Expr,
    pub coercion: Coercion,
    pub choices: Vec<Constant>,
    pub lookup: Constants,
}

/// What `==` does to its subject, after which `===` gives the same answer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Coercion {
    None,
    Primitive,
    Number,
}

pub(super) struct Link {
    pub is_optional: bool,
    pub step: Step,
}

pub(super) enum Step {
    Key(Key),
    Index(Expr),
    Call(Box<Call>),
}

pub(super) struct Key {
    pub name: Box<str>,
    /// Planned: its slot, if it ends a constant path into the payload.
    pub slot: Option<Slot>,
    /// Whether a plain object has it even when the JSON does not.
    pub is_inheritable: bool,
    /// What reading it throws on `undefined` and on `null`.
    pub throws: [Throw; 2],
}

impl Key {
    pub fn new(name: &str) -> Self {
        let is_inheritable = super::inherited::is_on_objects(name);
        Self { name: name.into(), slot: None, is_inheritable, throws: Throw::reading(name) }
    }
}

pub(super) struct Call {
    pub key: Key,
    pub method: Method,
    /// Written `method?.()`.
    pub is_optional: bool,
    /// The arguments, but for the callback.
    pub arguments: Vec<Expr>,
    pub callback: Option<Callback>,
    /// Planned: for `includes`, `startsWith` and `endsWith` of a constant string.
    pub needle: Option<Needle<'static>>,
    pub not_a_function: Throw,
}

pub(super) enum Callback {
    /// `steps` is what one call costs, apart from the data that it reads.
    Arrow {
        parameters: Vec<Pattern>,
        body: Expr,
        steps: usize,
    },
    Function(Function),
}

/// How an argument is bound to names.
pub(super) enum Pattern {
    Name,
    Hole,
    Array(Vec<Pattern>),
    Object(Vec<(Key, Pattern)>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unary {
    Not,
    Minus,
    Plus,
    TypeOf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Logic {
    And,
    Or,
    Coalesce,
}

/// An enum of things that the source names, with the table of those names.
macro_rules! named {
    ($Enum:ident { $($Variant:ident $name:literal)* }) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(super) enum $Enum { $($Variant),* }

        impl $Enum {
            pub const ALL: &[(&str, Self)] = &[$(($name, Self::$Variant)),*];

            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
            }
        }
    };
}

named!(Binary {
    Power "**" Multiply "*" Divide "/" Remainder "%" Add "+" Subtract "-"
    Less "<" LessOrEqual "<=" Greater ">" GreaterOrEqual ">=" In "in"
    Equal "==" NotEqual "!=" Identical "===" NotIdentical "!=="
});

// In wire order.
named!(Field {
    Seq "seq" EventType "event_type" Timestamp "timestamp" Source "source" AgentId "agent_id"
    Loop "loop" TurnId "turn_id" Payload "payload" Sig "sig"
});

named!(Method {
    Includes "includes" StartsWith "startsWith" EndsWith "endsWith" IndexOf "indexOf"
    LastIndexOf "lastIndexOf" Slice "slice" Substring "substring" At "at" CharAt "charAt"
    Split "split" Trim "trim" TrimStart "trimStart" TrimEnd "trimEnd" ToLowerCase "toLowerCase"
    ToUpperCase "toUpperCase" Replace "replace" ReplaceAll "replaceAll" Match "match"
    ToString "toString" Some "some" Every "every" Filter "filter" Map "map" Find "find"
    FindIndex "findIndex" Reduce "reduce" Join "join" Test "test" HasOwnProperty "hasOwnProperty"
});

named!(Function {
    Keys "Object.keys" Values "Object.values" Entries "Object.entries" HasOwn "Object.hasOwn"
    IsArray "Array.isArray" Stringify "JSON.stringify" Parse "JSON.parse" Abs "Math.abs"
    Min "Math.min" Max "Math.max" Floor "Math.floor" Ceil "Math.ceil" Round "Math.round"
    IsInteger "Number.isInteger" IsFinite "Number.isFinite" Number "Number" String "String"
    Boolean "Boolean" ParseInt "parseInt" ParseFloat "parseFloat" IsNaN "isNaN" Now "Date.now"
});

impl Binary {
    /// For `<`, `<=`, `>` and `>=`: whether it holds of two values in this order.
    #[inline(always)]
    pub fn accepts(self, order: Option<Ordering>) -> bool {
        match order {
            Some(Ordering::Less) => matches!(self, Self::Less | Self::LessOrEqual),
            Some(Ordering::Equal) => matches!(self, Self::LessOrEqual | Self::GreaterOrEqual),
            Some(Ordering::Greater) => matches!(self, Self::Greater | Self::GreaterOrEqual),
            None => false,
        }
    }

    pub fn is_ordering(self) -> bool {
        matches!(self, Self::Less | Self::LessOrEqual | Self::Greater | Self::GreaterOrEqual)
    }
}

impl Method {
    /// For the methods that ask whether a string has a part: where.
    pub fn place(self) -> Option<Place> {
        match self {
            Self::Includes => Some(Place::Anywhere),
            Self::StartsWith => Some(Place::Start),
            Self::EndsWith => Some(Place::End),
            _ => None,
        }
    }

    /// Whether its first argument is a function that it calls for each item.
    pub fn iterates(self) -> bool {
        use Method as M;
        matches!(self, M::Some | M::Every | M::Filter | M::Map | M::Find | M::FindIndex | M::Reduce)
    }

    pub fn replaces(self) -> bool {
        matches!(self, Self::Replace | Self::ReplaceAll)
    }
}

impl Kind {
    /// The expressions right beneath it, in the order of the source.
    pub fn children(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Constant(_) | Self::Event | Self::Local(_) | Self::Regex(_) | Self::Field(_) => {
                Vec::new()
            }
            Self::Template(all) | Self::Array(all) | Self::Logic(_, all) | Self::Call(_, all) => {
                all.iter_mut().collect()
            }
            Self::Unary(_, operand)
            | Self::Threshold(_, operand, _)
            | Self::RegexTest(_, operand) => vec![operand],
            Self::Binary(_, operands) => operands.iter_mut().collect(),
            Self::Conditional(parts) => parts.iter_mut().collect(),
            Self::OneOf(one_of) => vec![&mut one_of.subject],
            Self::Chain(base, links) => {
                let mut children = vec![&mut **base];
                for link in links {
                    match &mut link.step {
                        Step::Key(_) => {}
                        Step::Index(index) => children.push(index),
                        Step::Call(call) => {
                            children.extend(&mut call.arguments);
                            if let Some(Callback::Arrow { body, .. }) = &mut call.callback {
                                children.push(body);
                            }
                        }
                    }
                }
                children
            }
        }
    }
}

impl Expr {
    pub fn constant(&self) -> Option<&Constant> {
        if let Kind::Constant(constant) = &self.kind { Some(constant) } else { None }
    }

    /// Moves it out of the tree, leaving `undefined`.
    pub fn take(&mut self) -> Self {
        let kind = std::mem::replace(&mut self.kind, Kind::Constant(Constant::Undefined));
        Self { kind, span: self.span.clone(), height: self.height }
    }
}
