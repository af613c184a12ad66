//! Any bytes read the same however they arrive, and each line is judged as serde_json judges it.
#![no_main]

use std::collections::HashMap;
use std::io::Read;

use serde_json::value::RawValue;
use umbilical::lines::{self, Block, Line, LineError, ParsedEvent, Reader};

type Members<'a> = HashMap<String, &'a RawValue>;

/// Gives at most this many bytes at a time.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let room = buffer.len().min(self.1);
        self.0.read(&mut buffer[..room])
    }
}

fn read_all(input: impl Read, mut each: impl FnMut(&Line)) -> Vec<(u64, Vec<u8>, bool)> {
    let (mut reader, mut block, mut all) = (Reader::new(input), Block::default(), Vec::new());
    while reader.read_block(&mut block).unwrap() {
        for line in block.lines() {
            each(&line);
            all.push((line.number, line.bytes.to_vec(), line.event.is_ok()));
        }
    }
    all
}

fn check(line: &Line) {
    // `RawValue` checks syntax only, so it accepts lone surrogates and `1e400`, as we must.
    let theirs = str::from_utf8(line.bytes)
        .ok()
        .filter(|text| serde_json::from_str::<&RawValue>(text).is_ok());
    match &line.event {
        Err(LineError::Json(error)) => {
            assert!(theirs.is_none() || error.to_string().contains("nesting"), "{error}");
        }
        // It is told by its first bytes, whether or not the rest is JSON.
        Err(LineError::NotOnePerLine) => {
            assert!(matches!(line.bytes.trim_ascii(), [b'{' | b'[', ..]))
        }
        Err(_) => assert!(theirs.is_some()),
        Ok(event) => check_fields(event, theirs.expect("we accepted what is not JSON")),
    }
}

fn check_fields(event: &ParsedEvent, text: &str) {
    let ours = event.envelope();
    let written = ours.to_string();
    assert!(!written.contains(['\n', '\r']));
    assert_eq!(ParsedEvent::parse(&written).unwrap().envelope().to_string(), written);

    // serde_json cannot decode a lone surrogate, and a frame may repeat `event`.
    let Ok(members) = serde_json::from_str::<Members>(text) else { return };
    let member = |key: &str| members.get(key).map(|raw| raw.get()).filter(|json| *json != "null");
    if member("event_type").is_none() {
        return assert!(members.contains_key("event"));
    }
    assert_eq!(ours.payload.as_str(), member("payload").unwrap_or("{}"));
    let strings = [
        ("event_type", Some(ours.event_type)),
        ("agent_id", ours.agent_id),
        ("loop", ours.loop_name),
        ("turn_id", ours.turn_id),
        ("sig", ours.sig),
    ];
    for (key, ours) in strings {
        if let Ok(theirs) = serde_json::from_str::<Option<String>>(member(key).unwrap_or("null")) {
            assert_eq!(ours, theirs.as_deref(), "{key}");
        }
    }
    if let Ok(seq) = serde_json::from_str::<u64>(member("seq").unwrap_or("0")) {
        assert_eq!(ours.seq, seq);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let whole = read_all(bytes, check);
    assert!(whole.is_sorted_by(|earlier, later| earlier.0 < later.0));
    assert_eq!(read_all(Trickle(bytes, 1 + bytes.len() % 61), |_| {}), whole);
    lines::body(bytes).filter(|item| item.event.is_ok()).for_each(|item| check(&item));
});
