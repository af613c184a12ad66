//! `JSON.stringify`. A payload's own text will not do: JavaScript rewrites numbers and escapes,
//! drops repeated keys and moves integer keys to the front.

use super::convert::{MAX_DEPTH, TOO_DEEP};
use super::{Evaluated, Machine, Outcome, Value};

const MAX_INDENT: &str = "          ";

struct Writer<'a> {
    out: String,
    indent: &'a str,
    depth: usize,
}

/// Such a value is left out of an object, and is `null` in an array.
fn is_unwritable(value: Value) -> bool {
    matches!(value, Value::Undefined | Value::Function(_))
}

/// Whether every escape in a JSON string is one that JavaScript would write.
fn is_canonical(escaped: &str) -> bool {
    let bytes = escaped.as_bytes();
    memchr::memchr_iter(b'\\', bytes).all(|at| !matches!(bytes.get(at + 1), Some(b'u' | b'/')))
}

impl<'a> Machine<'a, '_> {
    pub(super) fn stringify(&mut self, value: Value<'a>, indent: Value<'a>) -> Evaluated<'a> {
        if is_unwritable(value) {
            return Ok(Value::Undefined);
        }
        let indent = match indent {
            Value::Number(spaces) => &MAX_INDENT[..MAX_INDENT.len().min(spaces as usize)],
            _ if indent.is_string() => {
                let text = self.string(indent)?;
                self.substring(text, 0, MAX_INDENT.len())?.written().unwrap_or_default()
            }
            _ => "",
        };
        let mut writer = Writer { out: String::new(), indent, depth: 0 };
        self.write(&mut writer, value)?;
        self.keep(writer.out).map(Value::Str)
    }

    fn write(&mut self, writer: &mut Writer, value: Value<'a>) -> Outcome<'a, ()> {
        match value {
            Value::Text(text) if is_canonical(text.escaped()) => {
                self.budget.skim(text.escaped().len())?;
                let parts = ["\"", text.escaped(), "\""];
                parts.into_iter().try_for_each(|part| self.budget.append(&mut writer.out, part))
            }
            Value::Str(_) | Value::Text(_) => {
                let quoted = self.read(value, serde_json::to_string)?;
                self.budget.append(&mut writer.out, &quoted.unwrap_or_default())
            }
            Value::Number(number) if number.is_finite() => self.append(&mut writer.out, value),
            Value::True | Value::False => self.append(&mut writer.out, value),
            Value::Number(_) | Value::Null | Value::Undefined | Value::Function(_) => {
                self.append(&mut writer.out, Value::Null)
            }
            Value::Array(_) | Value::List(_) => {
                let items = self.items(value)?.map(|item| (None, item));
                self.write_container(writer, ["[", "]"], items)
            }
            Value::Object(_) | Value::Event | Value::Groups(_) | Value::Regex(..) => {
                let members = self.entries(value)?.into_iter().filter(|it| !is_unwritable(it.1));
                self.write_container(writer, ["{", "}"], members.map(|it| (Some(it.0), it.1)))
            }
        }
    }

    fn write_container(
        &mut self,
        writer: &mut Writer,
        [opener, closer]: [&str; 2],
        members: impl Iterator<Item = (Option<&'a str>, Value<'a>)>,
    ) -> Outcome<'a, ()> {
        if writer.depth == MAX_DEPTH {
            return Err(&TOO_DEEP);
        }
        self.budget.append(&mut writer.out, opener)?;
        writer.depth += 1;
        let mut separator = "";
        for (key, value) in members {
            self.budget.append(&mut writer.out, std::mem::replace(&mut separator, ","))?;
            self.new_line(writer)?;
            if let Some(key) = key {
                self.write(writer, Value::Str(key))?;
                let colon = if writer.indent.is_empty() { ":" } else { ": " };
                self.budget.append(&mut writer.out, colon)?;
            }
            self.write(writer, value)?;
        }
        writer.depth -= 1;
        if !separator.is_empty() {
            self.new_line(writer)?;
        }
        self.budget.append(&mut writer.out, closer)
    }

    fn new_line(&mut self, writer: &mut Writer) -> Outcome<'a, ()> {
        if !writer.indent.is_empty() {
            self.budget.append(&mut writer.out, "\n")?;
            self.budget.append(&mut writer.out, &writer.indent.repeat(writer.depth))?;
        }
        Ok(())
    }
}
