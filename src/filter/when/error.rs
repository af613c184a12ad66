use std::fmt;

/// How many characters of a long line are shown on each side of the caret.
const WINDOW: usize = 48;

/// Why an expression was refused. It displays as the cause, the place under a caret, and a hint.
///
/// ```
/// let error = umbilical::filter::When::compile("event.seq = 1").unwrap_err();
/// assert_eq!(error.offset(), 10);
/// assert_eq!(error.to_string(), "\
/// a filter cannot assign
///   event.seq = 1
///             ^
///   hint: to compare, write `===`");
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WhenError(Box<Refusal>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Refusal {
    offset: usize,
    message: String,
    hint: String,
    before: String,
    after: String,
}

pub(super) type Compiled<T> = Result<T, WhenError>;

#[cold]
pub(super) fn refuse<T>(offset: usize, message: &str, hint: &str) -> Compiled<T> {
    Err(WhenError(Box::new(Refusal {
        offset,
        message: message.chars().map(harmless).collect(),
        hint: hint.chars().map(harmless).collect(),
        before: String::new(),
        after: String::new(),
    })))
}

impl WhenError {
    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to write instead.
    pub fn hint(&self) -> &str {
        &self.0.hint
    }

    /// How many bytes of the source come before the fault.
    pub fn offset(&self) -> usize {
        self.0.offset
    }

    pub(super) fn quoting(mut self, source: &str) -> Self {
        self.0.offset = source.floor_char_boundary(self.0.offset);
        let (before, after) = source.split_at(self.0.offset);
        let on_line = |char: &char| !matches!(char, '\n' | '\r');
        self.0.before = window(before.chars().rev().take_while(on_line)).chars().rev().collect();
        self.0.after = window(after.chars().take_while(on_line));
        self
    }
}

/// The start of `text`, safe to show on one line of a terminal or a log.
pub(super) fn excerpt(text: &str) -> String {
    window(text.chars())
}

fn window(mut chars: impl Iterator<Item = char>) -> String {
    let mut shown: String = chars.by_ref().take(WINDOW).map(harmless).collect();
    shown.extend(chars.next().map(|_| '…'));
    shown
}

fn harmless(char: char) -> char {
    match char {
        '\t' | '\n' | '\r' => ' ',
        // Line separators, and the marks that reverse the direction of text.
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ if char.is_control() => char::REPLACEMENT_CHARACTER,
        _ => char,
    }
}

impl fmt::Display for WhenError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Refusal { message, hint, before, after, .. } = &*self.0;
        let indent = " ".repeat(before.chars().count());
        write!(f, "{message}\n  {before}{after}\n  {indent}^\n  hint: {hint}")
    }
}

impl std::error::Error for WhenError {}
