//! `umbilical.<agent_id>.<event_type>`.

use std::fmt::Write;

/// Every agent's subjects.
pub(super) const ALL: &str = "umbilical.>";

/// The start of one agent's subjects, up to the dot. Its id is always exactly one token.
pub(super) fn prefix(agent_id: &str) -> String {
    let mut subject = String::from("umbilical.");
    agent_id.chars().for_each(|char| push(&mut subject, char, char == '.'));
    subject + "."
}

/// The type's dots part tokens, except where that would leave one empty.
pub(super) fn of_type(prefix: &str, event_type: &str) -> String {
    let mut subject = String::from(prefix);
    for (place, char) in event_type.char_indices() {
        let is_stray = char == '.' && (subject.ends_with('.') || place + 1 == event_type.len());
        push(&mut subject, char, is_stray);
    }
    subject
}

fn push(subject: &mut String, char: char, is_escaped: bool) {
    if is_escaped || matches!(char, '*' | '>' | '%') || char.is_whitespace() {
        char.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| _ = write!(subject, "%{byte:02X}"));
    } else {
        subject.push(char);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_add_tokens_or_wildcards() {
        let subject = |agent_id, event_type| of_type(&prefix(agent_id), event_type);
        assert_eq!(subject("coder", "tool.started"), "umbilical.coder.tool.started");
        assert_eq!(subject("a.b c", "*.>"), "umbilical.a%2Eb%20c.%2A.%3E");
        assert_eq!(subject("a%2Eb", ".a..é."), "umbilical.a%252Eb.%2Ea.%2Eé%2E");
    }
}
