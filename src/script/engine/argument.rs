//! The object that a lambda is called with.

use std::rc::Rc;

use rquickjs::{Atom, Ctx, Function, IntoJs, Object, Result, TypedArray, Value};

use super::{Data, Role};
use crate::event::{Envelope, Payload};
use crate::json::{Kind, Raw, Text};
use crate::script::source::{Program, Reads};

/// Neighbouring events repeat their types, sources and turns.
const REMEMBERED_TEXTS: usize = 256;

/// Builds the arguments of one job.
pub(super) struct Arguments<'js> {
    ctx: Ctx<'js>,
    make_event: Function<'js>,
    /// The envelope's fields that the lambda reads; `None` if it may read them all.
    wanted: Option<Rc<[Wanted<'js>]>>,
    texts: foldhash::HashMap<Box<str>, Value<'js>>,
}

/// A member that the lambda reads, and which of its own members; `None` for all.
struct Wanted<'js> {
    name: String,
    key: Atom<'js>,
    members: Option<Rc<[Wanted<'js>]>>,
}

impl<'js> Arguments<'js> {
    pub fn new(driver: &Object<'js>, program: &Program) -> Result<Self> {
        let (ctx, texts) = (driver.ctx().clone(), Default::default());
        let main = program.main().ok();
        let reads = main.as_ref().and_then(|main| main.reads.get(&program.function));
        // A whole payload is better left until it is asked for.
        let reads =
            reads.filter(|reads| !reads.members.get("payload").is_some_and(|it| it.is_whole));
        let wanted = reads.map(|reads| wanted(&ctx, reads)).transpose()?.flatten();
        Ok(Self { ctx, make_event: driver.get("makeEvent")?, wanted, texts })
    }

    pub fn event(&mut self, event: &Envelope) -> Result<Value<'js>> {
        let Some(wanted) = self.wanted.clone() else { return self.whole_event(event) };
        let object = Object::new(self.ctx.clone())?;
        for Wanted { name, key, members } in &*wanted {
            let value = match name.as_str() {
                "seq" => Some(Ok(self.number(event.seq))),
                "event_type" => Some(self.text(event.event_type)),
                "timestamp" => Some(Ok(self.number(event.timestamp))),
                "source" => Some(self.text(event.source)),
                "agent_id" => event.agent_id.map(|text| self.text(text)),
                "loop" => event.loop_name.map(|text| self.text(text)),
                "turn_id" => event.turn_id.map(|text| self.text(text)),
                "payload" => members.as_ref().map(|members| self.payload(event.payload, members)),
                "sig" => event.sig.map(|text| self.text(text)),
                _ => None,
            };
            if let Some(value) = value {
                object.set(key.clone(), value?)?;
            }
        }
        Ok(object.into_value())
    }

    /// Finds members by the outline that the payload came with, which spares scanning it.
    fn payload(&self, payload: Payload, members: &[Wanted<'js>]) -> Result<Value<'js>> {
        let (object, mut outcome) = (Object::new(self.ctx.clone())?, Ok(()));
        let initials = members.iter().map(|wanted| &*wanted.name).collect();
        payload.each_member(initials, |name, value| {
            if outcome.is_ok() {
                outcome = self.add_if_wanted(&object, members, name, value);
            }
        });
        outcome.map(|()| object.into_value())
    }

    #[inline]
    fn add_if_wanted(
        &self,
        object: &Object<'js>,
        members: &[Wanted<'js>],
        name: Text,
        value: Raw,
    ) -> Result<()> {
        match members.iter().find(|wanted| name.is(&wanted.name)) {
            Some(wanted) => {
                object.set(wanted.key.clone(), self.part(value, wanted.members.as_deref())?)
            }
            None => Ok(()),
        }
    }

    fn part(&self, json: Raw, members: Option<&[Wanted<'js>]>) -> Result<Value<'js>> {
        if let Some(members) = members.filter(|_| json.kind() == Kind::Object) {
            let object = Object::new(self.ctx.clone())?;
            for (name, value) in json.members() {
                self.add_if_wanted(&object, members, name, value)?;
            }
            return Ok(object.into_value());
        }
        match (json.as_text().filter(|text| !text.has_escapes()), json.json().parse()) {
            (Some(text), _) => text.escaped().into_js(&self.ctx),
            (_, Ok(whole)) => Ok(self.number(whole)),
            _ => self.ctx.json_parse(json.json()),
        }
    }

    /// The library's own conversion of unsigned integers can wrap around at 2^31.
    fn number(&self, whole: u64) -> Value<'js> {
        Value::new_number(self.ctx.clone(), whole as f64)
    }

    /// The payload stays text until the script reads it.
    fn whole_event(&mut self, event: &Envelope) -> Result<Value<'js>> {
        let (event_type, source) = (self.text(event.event_type)?, self.text(event.source)?);
        let turn_id = event.turn_id.map(|turn_id| self.text(turn_id)).transpose()?;
        let rare = (event.loop_name.is_some() || event.sig.is_some())
            .then(|| vec![event.loop_name, event.sig]);
        let (seq, timestamp, payload) =
            (self.number(event.seq), self.number(event.timestamp), event.payload.as_str());
        self.make_event.call((seq, event_type, timestamp, source, turn_id, payload, rare))
    }

    pub fn message(&self, role: &Role, data: &Data) -> Result<Value<'js>> {
        let (Role::Socket(id) | Role::Tap(id)) = role;
        let message = Object::new(self.ctx.clone())?;
        message.set("connection_id", id.as_str())?;
        match data {
            Data::Text(text) => message.set("data", text.as_str())?,
            Data::Bytes(bytes) => {
                message.set("data", TypedArray::<u8>::new_copy(self.ctx.clone(), bytes)?)?;
            }
        }
        Ok(message.into_value())
    }

    fn text(&mut self, text: &str) -> Result<Value<'js>> {
        if let Some(known) = self.texts.get(text) {
            return Ok(known.clone());
        }
        let value = text.into_js(&self.ctx)?;
        if self.texts.len() < REMEMBERED_TEXTS {
            self.texts.insert(text.into(), value.clone());
        }
        Ok(value)
    }
}

fn wanted<'js>(ctx: &Ctx<'js>, reads: &Reads) -> Result<Option<Rc<[Wanted<'js>]>>> {
    let member = |(name, reads): (&String, &Reads)| {
        let (key, members) = (Atom::from_str(ctx.clone(), name)?, wanted(ctx, reads)?);
        Ok(Wanted { name: name.clone(), key, members })
    };
    (!reads.is_whole).then(|| reads.members.iter().map(member).collect()).transpose()
}
