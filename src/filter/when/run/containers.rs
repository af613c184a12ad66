//! Arrays and objects, whether they are still JSON or were built.

use std::rc::Rc;

use foldhash::HashMap;

use super::{Evaluated, Machine, Outcome, Value};
use crate::filter::when::number::array_index;
use crate::json::Raw;

/// From this size on, JSON that a callback looks into is indexed, as it may do so for every item.
const INDEXED_FROM: usize = 512;

pub(super) type Member<'a> = (&'a str, Value<'a>);

#[derive(Default)]
pub(super) struct Heap<'a> {
    pub locals: Vec<Value<'a>>,
    built: Vec<Built<'a>>,
    /// By the address of the JSON.
    arrays: HashMap<usize, Items<'a>>,
    objects: HashMap<usize, HashMap<&'a str, Value<'a>>>,
}

type Items<'a> = Rc<Vec<Value<'a>>>;

struct Built<'a> {
    items: Items<'a>,
    members: Vec<Member<'a>>,
}

impl<'a> Machine<'a, '_> {
    #[inline]
    pub(super) fn heap(&mut self) -> &mut Heap<'a> {
        self.heap.get_or_insert_default()
    }

    /// An array of items that were paid for as they were gathered.
    pub(super) fn list(&mut self, items: Vec<Value<'a>>) -> Evaluated<'a> {
        self.build(items, Vec::new()).map(Value::List)
    }

    pub(super) fn list_of(&mut self, items: impl Iterator<Item = Value<'a>>) -> Evaluated<'a> {
        let items = self.gather(items)?;
        self.list(items)
    }

    pub(super) fn gather<T>(&mut self, items: impl Iterator<Item = T>) -> Outcome<'a, Vec<T>> {
        let mut all = Vec::new();
        for item in items {
            self.budget.push(&mut all, item)?;
        }
        Ok(all)
    }

    pub(super) fn build(
        &mut self,
        mut items: Vec<Value<'a>>,
        members: Vec<Member<'a>>,
    ) -> Outcome<'a, usize> {
        self.budget.hold(3 * size_of::<Built>() + size_of_val(&members[..]))?;
        items.shrink_to_fit();
        let built = &mut self.heap().built;
        built.push(Built { items: Rc::new(items), members });
        Ok(built.len() - 1)
    }

    /// What something built has apart from its items.
    pub(super) fn named_members(&mut self, number: usize) -> &[Member<'a>] {
        &self.heap().built[number].members
    }

    /// An array's items. Other values have none.
    pub(super) fn items(
        &mut self,
        array: Value<'a>,
    ) -> Outcome<'a, impl Iterator<Item = Value<'a>> + use<'a>> {
        let (mut json, mut built) = (None, None);
        match array {
            Value::Array(raw) if !self.is_worth_indexing(raw) => {
                self.budget.walk(raw.json().len())?;
                json = Some(raw.items());
            }
            _ => built = self.indexed_items(array)?,
        }
        self.budget.walk(built.as_ref().map_or(0, |items| items.len()))?;
        let mut places = 0..;
        Ok(std::iter::from_fn(move || match &mut json {
            Some(json) => json.next().map(Value::from_json),
            None => built.as_ref()?.get(places.next()?).copied(),
        }))
    }

    pub(super) fn length(&mut self, array: Value<'a>) -> Outcome<'a, usize> {
        match array {
            Value::Array(raw) if !self.is_worth_indexing(raw) => {
                self.budget.walk(raw.json().len())?;
                Ok(raw.items().count())
            }
            _ => Ok(self.indexed_items(array)?.map_or(0, |items| items.len())),
        }
    }

    pub(super) fn item(&mut self, array: Value<'a>, at: usize) -> Outcome<'a, Option<Value<'a>>> {
        match array {
            Value::Array(raw) if !self.is_worth_indexing(raw) => {
                self.budget.walk(raw.json().len())?;
                Ok(raw.items().nth(at).map(Value::from_json))
            }
            _ => Ok(self.indexed_items(array)?.and_then(|items| items.get(at).copied())),
        }
    }

    fn is_worth_indexing(&self, raw: Raw) -> bool {
        raw.json().len() >= INDEXED_FROM
            && self.heap.as_ref().is_some_and(|heap| !heap.locals.is_empty())
    }

    fn indexed_items(&mut self, array: Value<'a>) -> Outcome<'a, Option<Items<'a>>> {
        let raw = match array {
            Value::Array(raw) => raw,
            Value::List(number) => return Ok(Some(self.heap().built[number].items.clone())),
            _ => return Ok(None),
        };
        let address = raw.json().as_ptr().addr();
        if !self.heap().arrays.contains_key(&address) {
            self.budget.walk(raw.json().len())?;
            let items = self.gather(raw.items().map(Value::from_json))?;
            self.heap().arrays.insert(address, Rc::new(items));
        }
        Ok(self.heap().arrays.get(&address).cloned())
    }

    pub(super) fn member(&mut self, object: Raw<'a>, name: &str) -> Outcome<'a, Option<Value<'a>>> {
        if !self.is_worth_indexing(object) {
            self.budget.walk(object.json().len())?;
            return Ok(object.get(name).map(Value::from_json));
        }
        let address = object.json().as_ptr().addr();
        if !self.heap().objects.contains_key(&address) {
            let members = self.written_members(object)?.into_iter().collect();
            self.heap().objects.insert(address, members);
        }
        self.budget.skim(name.len())?;
        Ok(self.heap().objects[&address].get(name).copied())
    }

    fn written_members(&mut self, object: Raw<'a>) -> Outcome<'a, Vec<Member<'a>>> {
        self.budget.walk(object.json().len())?;
        let mut members = Vec::new();
        for (key, value) in object.members() {
            let member = (self.string(Value::Text(key))?, Value::from_json(value));
            self.budget.push(&mut members, member)?;
        }
        Ok(members)
    }

    /// In JavaScript's order: indexes ascending, then the other keys as they first appear.
    pub(super) fn members(&mut self, object: Raw<'a>) -> Outcome<'a, Vec<Member<'a>>> {
        let mut members = self.written_members(object)?;
        self.budget.spend(4 * members.len())?;
        let mut places = HashMap::default();
        places.reserve(members.len());
        for written in 0..members.len() {
            let next = places.len();
            let place = *places.entry(members[written].0).or_insert(next);
            members[place] = members[written];
        }
        members.truncate(places.len());
        if members.iter().any(|(key, _)| array_index(key).is_some()) {
            members.sort_by_cached_key(|(key, _)| array_index(key).unwrap_or(usize::MAX));
        }
        Ok(members)
    }
}
