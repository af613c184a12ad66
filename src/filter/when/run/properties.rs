//! Reading properties, own and inherited.

use super::containers::Member;
use super::{Evaluated, Machine, Outcome, Value};
use crate::filter::when::number::array_index;
use crate::filter::when::regex::Regex;
use crate::filter::when::tree::{Expr, Field, Key};
use crate::filter::when::{Throw, inherited, utf16};

static NOT_AN_OBJECT: Throw = Throw::fixed("TypeError: Cannot convert undefined or null to object");
pub(super) static REFLECTION: Throw = Throw::fixed(
    "TypeError: a filter cannot use prototypes or functions that it finds at run time",
);

impl<'a> Machine<'a, '_> {
    /// `undefined` if the event lacks it.
    #[inline(always)]
    pub(super) fn field(&self, field: Field) -> Value<'a> {
        let event = self.fields.event;
        let optional = |text: Option<&'a str>| text.map_or(Value::Undefined, Value::Str);
        match field {
            Field::Payload => Value::Object(event.payload.raw()),
            Field::EventType => Value::Str(event.event_type),
            Field::Seq => Value::Number(event.seq as f64),
            Field::Timestamp => Value::Number(event.timestamp as f64),
            Field::Source => Value::Str(event.source),
            Field::AgentId => event.agent_id.map_or(Value::Null, Value::Str),
            Field::Loop => optional(event.loop_name),
            Field::TurnId => optional(event.turn_id),
            Field::Sig => optional(event.sig),
        }
    }

    fn present_field(&self, field: Field) -> Option<Value<'a>> {
        Some(self.field(field)).filter(|value| !matches!(value, Value::Undefined))
    }

    /// `value.key`.
    #[inline(always)]
    pub(super) fn key(&mut self, value: Value<'a>, key: &'a Key) -> Evaluated<'a> {
        match (value, key.slot) {
            (Value::Object(object), Some(slot)) => {
                let slot = self.slots.map_or(slot, |slots| slots[slot]);
                match self.fields.get(slot, object) {
                    Some(raw) => Ok(Value::from_json(raw)),
                    None if key.is_inheritable => {
                        Ok(self.inherited(value, &key.name)?.unwrap_or(Value::Undefined))
                    }
                    None => Ok(Value::Undefined),
                }
            }
            (Value::Undefined, _) => Err(&key.throws[0]),
            (Value::Null, _) => Err(&key.throws[1]),
            _ => self.unplanned_key(value, key),
        }
    }

    #[inline(never)]
    fn unplanned_key(&mut self, value: Value<'a>, key: &Key) -> Evaluated<'a> {
        Ok(self.property(value, &key.name)?.unwrap_or(Value::Undefined))
    }

    /// `value[index]`.
    pub(super) fn index(&mut self, value: Value<'a>, index: &'a Expr) -> Evaluated<'a> {
        let found = match self.value(index)? {
            Value::Number(at) if value.is_array() && f64::from(at as u32) == at => {
                self.item(value, at as usize)?
            }
            index => {
                let name = self.string(index)?;
                if value.is_nullish() {
                    let [of_undefined, of_null] = Throw::reading(name);
                    let is_null = matches!(value, Value::Null);
                    return self.throw(if is_null { of_null } else { of_undefined });
                }
                self.property(value, name)?
            }
        };
        Ok(found.unwrap_or(Value::Undefined))
    }

    fn property(&mut self, value: Value<'a>, name: &str) -> Outcome<'a, Option<Value<'a>>> {
        match self.own(value, name)? {
            None => self.inherited(value, name),
            own => Ok(own),
        }
    }

    /// `name in object`.
    pub(super) fn has(&mut self, object: Value<'a>, name: &str) -> Outcome<'a, bool> {
        let has_prototype = !matches!(object, Value::Groups(_));
        Ok(has_prototype && name == "__proto__" || self.property(object, name)?.is_some())
    }

    /// `Object.hasOwn(value, name)`.
    pub(super) fn has_own(&mut self, value: Value<'a>, name: Value<'a>) -> Evaluated<'a> {
        let name = self.string(name)?;
        Ok(Value::bool(self.own(value, name)?.is_some()))
    }

    pub(super) fn own(&mut self, value: Value<'a>, name: &str) -> Outcome<'a, Option<Value<'a>>> {
        use Value as V;
        Ok(match (value, name) {
            (V::Undefined | V::Null, _) => return Err(&NOT_AN_OBJECT),
            (V::Object(object), _) => self.member(object, name)?,
            (V::Event, _) => Field::named(name).and_then(|field| self.present_field(field)),
            (V::Str(_) | V::Text(_), "length") => Some(V::count(self.read(value, utf16::len)?)),
            (V::Str(_) | V::Text(_), _) if let Some(at) = array_index(name) => {
                let text = self.string(value)?;
                Some(self.substring(text, at, at + 1)?).filter(|unit| unit.is_truthy())
            }
            (V::Array(_) | V::List(_), "length") => Some(V::count(self.length(value)?)),
            (V::Array(_) | V::List(_), _) if let Some(at) = array_index(name) => {
                self.item(value, at)?
            }
            (V::List(number) | V::Groups(number), _) => {
                let count = self.named_members(number).len();
                self.budget.spend(count)?;
                self.named_members(number).iter().find(|it| it.0 == name).map(|it| it.1)
            }
            (V::Regex(..), "lastIndex") => Some(V::count(0)),
            (V::Function(native), "name") => Some(V::Str(native.name())),
            (V::Function(native), "length") => Some(V::count(native.length().into())),
            (V::Function(native), _) if native.is_constructor() => return Err(&REFLECTION),
            _ => None,
        })
    }

    #[cold]
    fn inherited(&mut self, value: Value<'a>, name: &str) -> Outcome<'a, Option<Value<'a>>> {
        let prototype = match value {
            Value::Groups(_) => return Ok(None),
            _ if name == "__proto__" => return Err(&REFLECTION),
            Value::Str(_) | Value::Text(_) => inherited::STRING,
            Value::Array(_) | Value::List(_) => inherited::ARRAY,
            Value::Number(_) => inherited::NUMBER,
            Value::True | Value::False => inherited::BOOLEAN,
            Value::Regex(regex, _) if let Some(fact) = describe(regex, name) => {
                return Ok(Some(fact));
            }
            Value::Regex(..) => inherited::REGEX,
            Value::Function(_) if matches!(name, "arguments" | "caller") => {
                return Err(&REFLECTION);
            }
            Value::Function(_) => inherited::FUNCTION,
            _ => inherited::OBJECT,
        };
        if !matches!(value, Value::Regex(..) | Value::Function(_))
            && !inherited::is_inheritable(name)
        {
            return Ok(None);
        }
        self.budget.spend(64)?;
        Ok(prototype.get(name).map(Value::Function))
    }

    /// `Object.entries(value)`.
    pub(super) fn entries(&mut self, value: Value<'a>) -> Outcome<'a, Vec<Member<'a>>> {
        let items = match value {
            Value::Undefined | Value::Null => return Err(&NOT_AN_OBJECT),
            Value::Object(object) => return self.members(object),
            Value::Event => {
                let member = |&(name, field)| Some((name, self.present_field(field)?));
                return Ok(Field::ALL.iter().filter_map(member).collect());
            }
            Value::Str(_) | Value::Text(_) => {
                let text = self.string(value)?;
                self.gather(utf16::units(text).map(Value::Str))?
            }
            _ => self.items(value).and_then(|items| self.gather(items))?,
        };
        let mut entries = Vec::new();
        for (at, item) in items.into_iter().enumerate() {
            let entry = (self.pay_and_keep(at.to_string())?, item);
            self.budget.push(&mut entries, entry)?;
        }
        if let Value::List(number) | Value::Groups(number) = value {
            entries.extend(self.named_members(number));
        }
        Ok(entries)
    }
}

fn describe<'a>(regex: &'a Regex, name: &str) -> Option<Value<'a>> {
    let flag = match name {
        "source" => return Some(Value::Str(&regex.source)),
        "flags" => return Some(Value::Str(&regex.flags)),
        "hasIndices" => 'd',
        "global" => 'g',
        "ignoreCase" => 'i',
        "multiline" => 'm',
        "dotAll" => 's',
        "unicode" => 'u',
        "unicodeSets" => 'v',
        "sticky" => 'y',
        _ => return None,
    };
    Some(Value::bool(regex.flags.contains(flag)))
}
