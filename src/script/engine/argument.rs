//! The object that a lambda is called with.

use rquickjs::{Atom, Ctx, Function, Object, Result, TypedArray, Value};

use super::job::Data;
use super::script::Role;
use super::values::Values;
use crate::event::{Envelope, Payload};
use crate::json::{Initials, Kind, Raw, Text};
use crate::script::source::{Program, Reads};

/// A larger payload stays text until the script reads it. For a smaller one that saves little, and
/// makes reading it slower.
const EAGER_BYTES: usize = 32 << 10;

#[derive(Clone, Copy)]
enum Field {
    Seq,
    Type,
    Timestamp,
    Source,
    Agent,
    Loop,
    Turn,
    Payload,
    Sig,
}

/// In the order of the wire.
const FIELDS: [(&str, Field); 9] = [
    ("seq", Field::Seq),
    ("event_type", Field::Type),
    ("timestamp", Field::Timestamp),
    ("source", Field::Source),
    ("agent_id", Field::Agent),
    ("loop", Field::Loop),
    ("turn_id", Field::Turn),
    ("payload", Field::Payload),
    ("sig", Field::Sig),
];

/// Builds the arguments of one job.
pub(super) struct Arguments<'js> {
    values: Values<'js>,
    defer_payload: Function<'js>,
    /// The envelope's fields that the lambda may read.
    fields: Vec<(Field, Atom<'js>)>,
    /// What it reads of the payload; `None` if it may read all.
    payload: Option<Wanted<'js>>,
    _shapes: Vec<Object<'js>>,
}

/// The members of an object that the lambda reads, and of each its own; `None` for all.
struct Wanted<'js> {
    members: Vec<(String, Atom<'js>, Option<Self>)>,
    initials: Initials,
}

impl<'js> Arguments<'js> {
    pub fn new(driver: &Object<'js>, program: &Program) -> Result<Self> {
        let (ctx, main) = (driver.ctx(), program.main().ok());
        let reads = main.as_ref().and_then(|main| main.reads.get(&program.function));
        let members = reads.filter(|reads| !reads.is_whole).map(|reads| &reads.members);
        let fields =
            FIELDS.iter().filter(|(name, _)| members.is_none_or(|it| it.contains_key(*name)));
        let fields = fields.map(|&(name, field)| Ok((field, Atom::from_str(ctx.clone(), name)?)));
        let payload = members.and_then(|members| members.get("payload"));
        let fields: Vec<_> = fields.collect::<Result<_>>()?;
        Ok(Self {
            _shapes: shapes(ctx, &fields)?,
            values: Values::new(ctx.clone()),
            defer_payload: driver.get("deferPayload")?,
            fields,
            payload: payload.map_or(Ok(None), |reads| Wanted::of(ctx, reads))?,
        })
    }

    pub fn event(&mut self, event: &Envelope) -> Result<Value<'js>> {
        let (object, values) = (Object::new(self.values.ctx.clone())?, &mut self.values);
        for (field, key) in &self.fields {
            let value = match field {
                Field::Seq => Some(Ok(values.number(event.seq))),
                Field::Type => Some(values.text(event.event_type)),
                Field::Timestamp => Some(Ok(values.number(event.timestamp))),
                Field::Source => Some(values.text(event.source)),
                Field::Agent => event.agent_id.map(|text| values.text(text)),
                Field::Loop => event.loop_name.map(|text| values.text(text)),
                Field::Turn => event.turn_id.map(|text| values.text(text)),
                Field::Sig => event.sig.map(|text| values.text(text)),
                Field::Payload => match (&self.payload, event.payload.as_str()) {
                    (Some(wanted), _) => Some(wanted.of_payload(event.payload, values)),
                    (None, json) if json.len() <= EAGER_BYTES => {
                        Some(values.of(event.payload.raw()))
                    }
                    (None, json) => {
                        self.defer_payload.call((object.clone(), json)).map(|()| None)?
                    }
                },
            };
            if let Some(value) = value {
                object.set(key.clone(), value?)?;
            }
        }
        Ok(object.into_value())
    }

    pub fn message(&self, role: &Role, data: &Data) -> Result<Value<'js>> {
        let (Role::Socket(id) | Role::Tap(id), ctx) = (role, &self.values.ctx);
        let message = Object::new(ctx.clone())?;
        message.set("connection_id", id.as_str())?;
        match data {
            Data::Text(text) => message.set("data", text.as_str())?,
            Data::Bytes(bytes) => {
                message.set("data", TypedArray::<u8>::new_copy(ctx.clone(), bytes)?)?;
            }
        }
        Ok(message.into_value())
    }
}

/// A usual event at each stage of being built. While an object of a layout lives, the engine shares
/// that layout instead of making it anew.
fn shapes<'js>(ctx: &Ctx<'js>, fields: &[(Field, Atom<'js>)]) -> Result<Vec<Object<'js>>> {
    let usual = fields.iter().filter(|(field, _)| !matches!(field, Field::Loop | Field::Sig));
    let stage = |count| {
        let object = Object::new(ctx.clone())?;
        usual.clone().take(count).try_for_each(|(_, key)| object.set(key.clone(), 0))?;
        Ok(object)
    };
    (0..=usual.clone().count()).map(stage).collect()
}

impl<'js> Wanted<'js> {
    fn of(ctx: &Ctx<'js>, reads: &Reads) -> Result<Option<Self>> {
        if reads.is_whole {
            return Ok(None);
        }
        let member = |(name, reads): (&String, &Reads)| {
            Ok((name.clone(), Atom::from_str(ctx.clone(), name)?, Self::of(ctx, reads)?))
        };
        let members = reads.members.iter().map(member).collect::<Result<_>>()?;
        Ok(Some(Self { members, initials: reads.members.keys().map(String::as_str).collect() }))
    }

    /// Finds members by the outline that the payload came with, which spares scanning it.
    fn of_payload(&self, payload: Payload, values: &mut Values<'js>) -> Result<Value<'js>> {
        let (object, mut outcome) = (Object::new(values.ctx.clone())?, Ok(()));
        payload.each_member(self.initials, |name, json| {
            if outcome.is_ok() {
                outcome = self.add(&object, name, json, values);
            }
        });
        outcome.map(|()| object.into_value())
    }

    /// Adds the member to `object`, if it is wanted.
    #[inline]
    fn add(
        &self,
        object: &Object<'js>,
        name: Text,
        json: Raw,
        values: &mut Values<'js>,
    ) -> Result<()> {
        let Some((_, key, wanted)) = self.members.iter().find(|(it, ..)| name.is(it)) else {
            return Ok(());
        };
        let value = match wanted {
            Some(wanted) if json.kind() == Kind::Object => {
                let part = Object::new(values.ctx.clone())?;
                json.members()
                    .try_for_each(|(name, json)| wanted.add(&part, name, json, values))?;
                part.into_value()
            }
            _ => values.of(json)?,
        };
        object.set(key.clone(), value)
    }
}
