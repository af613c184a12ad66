use std::ops::Range;

/// Copies a text with some parts replaced, front to back. It writes nothing until the first edit.
pub(super) struct Edits<'a> {
    original: &'a str,
    out: &'a mut String,
    /// Where the last edit ended in the original.
    done: Option<usize>,
}

impl<'a> Edits<'a> {
    pub fn new(original: &'a str, out: &'a mut String) -> Self {
        Self { original, out, done: None }
    }

    /// Where `part`, a slice of the original, lies in it.
    pub fn span(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.original.as_ptr().addr();
        start..start + part.len()
    }

    pub fn replace(&mut self, span: Range<usize>, with: &str) {
        if self.done.is_none() {
            self.out.clear();
        }
        self.out.push_str(&self.original[self.done.unwrap_or(0)..span.start]);
        self.out.push_str(with);
        self.done = Some(span.end);
    }

    /// Makes `value`, a slice of the original, read `wanted`, unless it already does.
    pub fn set(&mut self, value: &str, wanted: &str) {
        if value != wanted {
            self.replace(self.span(value), wanted);
        }
    }

    /// Whether anything was edited.
    pub fn finish(self) -> bool {
        self.done.inspect(|&done| self.out.push_str(&self.original[done..])).is_some()
    }
}
