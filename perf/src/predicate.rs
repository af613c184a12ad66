//! A filter, written once and put into each contender's language.

use serde_json::{Value, json};

/// The payload fields that the suite's filters read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Name,
    Id,
    Kind,
    State,
    Model,
    Sql,
    DurationMs,
    IsError,
    Command,
    Content,
}

impl Field {
    pub const ALL: [Self; 10] = {
        use Field::*;
        [Name, Id, Kind, State, Model, Sql, DurationMs, IsError, Command, Content]
    };

    pub fn path(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Id => "id",
            Self::Kind => "kind",
            Self::State => "state",
            Self::Model => "model",
            Self::Sql => "sql",
            Self::DurationMs => "duration_ms",
            Self::IsError => "isError",
            Self::Command => "input.command",
            Self::Content => "result.content",
        }
    }
}

/// Texts hold only letters, digits, `_` and `-`, which no language needs escaped.
#[derive(Debug, Clone)]
pub enum Test {
    Equals(String),
    Contains(&'static str),
    Above(i32),
    IsTrue,
}

/// Tests that must all hold.
#[derive(Debug, Clone)]
pub struct Predicate(pub Vec<(Field, Test)>);

impl Predicate {
    pub fn new(field: Field, test: Test) -> Self {
        Self(vec![(field, test)])
    }

    pub fn equals(field: Field, text: impl Into<String>) -> Self {
        Self::new(field, Test::Equals(text.into()))
    }

    pub fn and(mut self, field: Field, test: Test) -> Self {
        self.0.push((field, test));
        self
    }

    /// The answer that every contender must give, worked out on a parsed tree.
    pub fn holds(&self, payload: &Value) -> bool {
        self.0.iter().all(|(field, test)| {
            let value = field.path().split('.').fold(payload, |value, key| &value[key]);
            match test {
                Test::Equals(text) => value == text,
                Test::Contains(text) => value.as_str().is_some_and(|value| value.contains(text)),
                Test::Above(floor) => value.as_f64().is_some_and(|value| value > f64::from(*floor)),
                Test::IsTrue => value == true,
            }
        })
    }

    pub fn javascript(&self) -> String {
        self.join(|field, test| {
            let value = format!("event.payload.{}", field.path().replace('.', "?."));
            match test {
                Test::Equals(text) => format!("{value} === '{text}'"),
                Test::Contains(text) => format!("{value}?.includes('{text}')"),
                Test::Above(floor) => format!("{value} > {floor}"),
                Test::IsTrue => format!("{value} === true"),
            }
        })
    }

    pub fn wirefilter(&self) -> String {
        self.join(|field, test| {
            let value = field.path();
            match test {
                Test::Equals(text) => format!("{value} == \"{text}\""),
                // Its regexes find a literal with SIMD, which its `contains` does not.
                Test::Contains(text) => format!("{value} matches \"{text}\""),
                Test::Above(floor) => format!("{value} > {floor}"),
                Test::IsTrue => value.to_owned(),
            }
        })
    }

    pub fn quamina(&self) -> String {
        let mut pattern = json!({});
        for (field, test) in &self.0 {
            let leaf = field.path().split('.').fold(&mut pattern, |value, key| &mut value[key]);
            *leaf = match test {
                Test::Equals(text) => json!([text]),
                Test::Contains(text) => json!([{"wildcard": format!("*{text}*")}]),
                Test::Above(floor) => json!([{"numeric": [">", floor]}]),
                Test::IsTrue => json!([true]),
            };
        }
        pattern.to_string()
    }

    fn join(&self, render: impl Fn(Field, &Test) -> String) -> String {
        let tests = self.0.iter().map(|(field, test)| render(*field, test));
        tests.collect::<Vec<_>>().join(" && ")
    }
}
