use std::fmt::Write as _;

/// Makes text safe to show on a terminal: what could move the cursor or reorder text is spelt out,
/// in a way that keeps JSON's meaning.
///
/// ```
/// assert_eq!(umbilical::lines::harmless("\"a\u{9b}2J\""), r#""a\u009b2J""#);
/// ```
pub fn harmless(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for char in text.chars() {
        let reorders = matches!(char, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || char.is_control() && !matches!(char, '\n' | '\t') {
            _ = write!(safe, "\\u{:04x}", u32::from(char));
        } else {
            safe.push(char);
        }
    }
    safe
}
