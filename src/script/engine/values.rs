//! JSON text to JavaScript values, equal to those of `JSON.parse`.
//!
//! The text is known to be valid and its keys keep coming back, so objects and strings are built
//! faster here than by the engine's parser. That parser takes all else.

use rquickjs::object::Property;
use rquickjs::{Atom, Ctx, IntoJs, Object, Result, Value};

use crate::json::{Kind, Raw};

/// How many keys and how many texts are remembered, and the longest one.
const REMEMBERED: usize = 256;
const REMEMBERED_BYTES: usize = 256;
/// Each level scans its text again.
const BUILT_LEVELS: usize = 2;

pub(super) struct Values<'js> {
    pub ctx: Ctx<'js>,
    keys: Remembered<Atom<'js>>,
    texts: Remembered<Value<'js>>,
}

struct Remembered<T>(foldhash::HashMap<Box<str>, T>);

impl<T: Clone> Remembered<T> {
    #[inline]
    fn get(&mut self, text: &str, make: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(known) = self.0.get(text) {
            return Ok(known.clone());
        }
        let made = make()?;
        if self.0.len() < REMEMBERED && text.len() <= REMEMBERED_BYTES {
            self.0.insert(text.into(), made.clone());
        }
        Ok(made)
    }
}

impl<'js> Values<'js> {
    pub fn new(ctx: Ctx<'js>) -> Self {
        Self { ctx, keys: Remembered(<_>::default()), texts: Remembered(<_>::default()) }
    }

    /// For a text that neighbouring events repeat, such as a type.
    pub fn text(&mut self, text: &str) -> Result<Value<'js>> {
        self.texts.get(text, || text.into_js(&self.ctx))
    }

    /// The library's own conversion of unsigned integers can wrap around at 2^31.
    pub fn number(&self, whole: u64) -> Value<'js> {
        Value::new_number(self.ctx.clone(), whole as f64)
    }

    pub fn of(&mut self, json: Raw) -> Result<Value<'js>> {
        self.within(json, BUILT_LEVELS)
    }

    fn within(&mut self, json: Raw, levels: usize) -> Result<Value<'js>> {
        let built = match json.kind() {
            Kind::Null => Some(Value::new_null(self.ctx.clone())),
            Kind::Bool => Some(Value::new_bool(self.ctx.clone(), json.json() == "true")),
            Kind::Number => json.json().parse().ok().map(|whole| self.number(whole)),
            Kind::String => self.string(json)?,
            Kind::Object if levels > 0 => self.object(json, levels - 1)?,
            Kind::Object | Kind::Array => None,
        };
        built.map_or_else(|| self.ctx.json_parse(json.json()), Ok)
    }

    /// `None` if it may hold half of a surrogate pair, which a Rust string cannot.
    fn string(&self, json: Raw) -> Result<Option<Value<'js>>> {
        let Some(written) = json.as_text() else { return Ok(None) };
        let text = written.decode();
        let is_exact = text.len() == written.escaped().len()
            || memchr::memchr(0xef, text.as_bytes()).is_none()
            || !text.contains(char::REPLACEMENT_CHARACTER);
        is_exact.then(|| text.into_js(&self.ctx)).transpose()
    }

    /// `None` if a key has an escape.
    fn object(&mut self, json: Raw, levels: usize) -> Result<Option<Value<'js>>> {
        let object = Object::new(self.ctx.clone())?;
        for (key, value) in json.members() {
            if key.has_escapes() {
                return Ok(None);
            }
            let key = key.escaped();
            let key = self.keys.get(key, || Atom::from_str(self.ctx.clone(), key))?;
            // Unlike an assignment, this calls no setter, such as that of `__proto__`.
            let member = Property::from(self.within(value, levels)?);
            object.prop(key, member.writable().enumerable().configurable())?;
        }
        Ok(Some(object.into_value()))
    }
}
