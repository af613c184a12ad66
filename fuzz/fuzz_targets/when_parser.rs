//! Any text is refused with a usable error, or compiles and runs, alone and in a set alike.
#![no_main]

use umbilical::filter::{When, WhenSet};
use umbilical::{Envelope, Payload};

const PAYLOAD: &str = r#"{"name": "fs_write", "sql": "SELECT 'caf\u00e9 🚀'\r\nFROM t\ud83d",
    "changes": 3, "params": [1.5, "a", null, [true], {"0": 1e400}], "input": {"path": "a/b.md"}}"#;

libfuzzer_sys::fuzz_target!(|source: &str| {
    let when = match When::compile(source) {
        Ok(when) => when,
        Err(error) => {
            let shown = error.to_string();
            assert!(source.is_char_boundary(error.offset()) && !error.hint().is_empty());
            assert_eq!(shown.split('\n').count(), 4, "{shown}");
            assert!(!shown.contains(|char: char| char.is_control() && char != '\n'), "{shown:?}");
            return;
        }
    };
    let event = Envelope::new("db.write", Payload::new(PAYLOAD).unwrap());
    let alone = when.test(&event);
    let mut together = [Ok(false), Ok(false)];
    WhenSet::new([&when, &when]).evaluate(&event, |index, outcome| {
        together[index] = outcome.map(|()| true).map_err(Clone::clone);
    });
    if !source.contains("Date") {
        assert_eq!(together, [alone.clone(), alone]);
    }
});
