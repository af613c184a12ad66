use std::io::{self, Read};

use umbilical::lines::{Block, LineError, Reader};

/// Each line's number, and its text or the cause of its refusal.
fn read(input: impl Read) -> Vec<(u64, String)> {
    let (mut reader, mut block, mut all) = (Reader::new(input), Block::default(), Vec::new());
    while reader.read_block(&mut block).unwrap() {
        all.extend(block.lines().map(|line| match line.event {
            Ok(_) => (line.number, String::from_utf8(line.bytes.to_vec()).unwrap()),
            Err(error) => (line.number, error.to_string()),
        }));
    }
    all
}

/// Gives at most so many bytes per read.
struct Trickle<'a>(&'a [u8], u64);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(self.1).read(buffer)
    }
}

struct NeverReady;

impl Read for NeverReady {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        panic!("this read would wait for ever")
    }
}

const A: &str = r#"{"event_type":"a"}"#;
const B: &str = r#"{"event_type": "é😀"} "#;

#[test]
fn a_file_reads_the_same_however_it_was_saved_and_however_it_arrives() {
    let clean = format!("{A}\n\n{B}\n");
    let windows = format!("\u{feff}{A}\r\n \t\r\n{B}\r\n");
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let joined = format!("{A}\n\n\u{feff}{B}");
    let old_mac = clean.replace('\n', "\r").into_bytes();
    for file in [old_mac, clean.into_bytes(), windows.into_bytes(), utf16, joined.into_bytes()] {
        for step in 1..=file.len() as u64 {
            assert_eq!(read(Trickle(&file, step)), [(1, A.into()), (3, B.into())]);
        }
    }
    assert_eq!(read(io::empty()), []);
}

#[test]
fn a_carriage_return_between_tokens_ends_no_line() {
    let line = "{\"event_type\":\"a\",\"payload\":\r{\"a\":{}\r}}";
    assert_eq!(read(format!("{line}\n{B}").as_bytes()), [(1, line.into()), (2, B.into())]);
}

#[test]
fn bad_bytes_cost_only_their_line() {
    let file = [A.as_bytes(), b"\n{\"event_type\":\"\xe9\"}\n", B.as_bytes()].concat();
    let cause = "not valid JSON: invalid UTF-8 at byte 16";
    assert_eq!(read(&file[..]), [(1, A.into()), (2, cause.into()), (3, B.into())]);
}

#[test]
fn a_json_document_is_told_how_to_become_lines() {
    for file in [format!("[{A}]"), format!("[\n{A}\n]"), "{\n}".into()] {
        assert_eq!(read(file.as_bytes())[0], (1, LineError::NotOnePerLine.to_string()));
    }
}

#[test]
fn numbers_run_on_across_blocks() {
    for ending in ["\n", "\r"] {
        let lines = read(format!("{A}{ending}").repeat(20_000).as_bytes());
        assert!(lines.into_iter().eq((1..=20_000).map(|number| (number, A.to_owned()))));
    }
}

#[test]
fn a_whole_line_is_lent_without_waiting_for_more() {
    let arrived = format!("{A}\n{{\"event_");
    let (mut reader, mut block) =
        (Reader::new(arrived.as_bytes().chain(NeverReady)), Block::default());
    assert!(reader.read_block(&mut block).unwrap());
    assert_eq!(block.lines().count(), 1);
}

#[test]
fn an_endless_line_is_refused_at_the_limit() {
    let mut reader = Reader::new(io::repeat(b'x').take(17 << 20).chain(NeverReady));
    let mut block = Block::default();
    assert!(reader.read_block(&mut block).unwrap());
    assert_eq!(block.lines().next().unwrap().event, Err(LineError::TooLong));
}

#[test]
fn the_lines_around_one_that_is_too_long_keep_their_numbers() {
    let file = format!("{A}\n{}\n{B}", "x".repeat(17 << 20));
    let cause = LineError::TooLong.to_string();
    assert_eq!(read(file.as_bytes()), [(1, A.into()), (2, cause), (3, B.into())]);
}

#[test]
fn a_payload_may_have_exactly_16_mib() {
    let line = |bytes: usize| {
        format!(r#"{{"event_type":"a","payload":{{"t":"{}"}}}}"#, "x".repeat(bytes - 8))
    };
    let largest = line(16 << 20);
    assert!(read(largest.as_bytes())[0].1 == largest);
    assert!(read(line((16 << 20) + 1).as_bytes())[0].1.contains("the limit is 16 MiB"));
}
