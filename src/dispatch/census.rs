//! How many events of each type an agent has published.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::taxonomy::lookup;

/// Hosts can make up types without end, so only this many get a count of their own.
const MAX_CUSTOM_TYPES: usize = 64;
const OTHER: &str = "other";

#[derive(Default)]
pub(crate) struct Census {
    counts: Vec<(Cow<'static, str>, u64)>,
    custom_types: usize,
}

impl Census {
    /// Where this type is counted, from now on.
    pub(super) fn slot_for(&mut self, event_type: &str) -> usize {
        self.find(event_type).unwrap_or_else(|| match lookup(event_type) {
            Some(known) => self.open(known.name.into()),
            None if self.custom_types < MAX_CUSTOM_TYPES => {
                self.custom_types += 1;
                self.open(event_type.to_owned().into())
            }
            None => self.find(OTHER).unwrap_or_else(|| self.open(OTHER.into())),
        })
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.counts.iter().position(|(counted, _)| counted == name)
    }

    fn open(&mut self, name: Cow<'static, str>) -> usize {
        self.counts.push((name, 0));
        self.counts.len() - 1
    }

    #[inline]
    pub(super) fn add(&mut self, counts: impl Iterator<Item = (usize, usize)>) {
        counts.for_each(|(slot, count)| self.counts[slot].1 += count as u64);
    }

    pub fn by_type(&self) -> BTreeMap<String, u64> {
        self.counts.iter().map(|(name, count)| (name.to_string(), *count)).collect()
    }
}
