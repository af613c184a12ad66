//! The names that a closing event repeats from its opening one.

use std::borrow::Cow;
use std::fmt;

/// Both events get the cut name, so that they match and no name can outgrow a payload.
const MAX_NAME_BYTES: usize = 4096;

/// `N` optional names in one allocation.
pub(super) struct Names<const N: usize> {
    text: String,
    lengths: [Option<u16>; N],
}

impl<const N: usize> Names<N> {
    #[inline]
    pub fn keep(names: [Option<&str>; N]) -> Self {
        let names = names.map(|name| name.map(cut));
        let mut text = String::with_capacity(names.iter().flatten().map(|name| name.len()).sum());
        text.extend(names.iter().flatten().copied());
        Self { text, lengths: names.map(|name| name.map(|name| name.len() as u16)) }
    }

    #[inline]
    pub fn get(&self) -> [Option<Cow<'_, str>>; N] {
        let mut rest = self.text.as_str();
        self.lengths.map(|length| {
            let (name, after) = rest.split_at(length?.into());
            rest = after;
            Some(name.into())
        })
    }
}

#[inline]
fn cut(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}

impl<const N: usize> fmt::Debug for Names<N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.get().iter().flatten()).finish()
    }
}
