//! Both checks against serde_json, and each kind of vector against the others.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::value::RawValue;

use super::glance::{Glance, MAX_NOTED};
use super::scanner::Scanner;
use super::validate::walk;
use super::vectors::{Vectors, Work, run_with_all_vectors};
use super::{Initials, MAX_DEPTH, Outline, Raw, member_at, validate};

/// The position of every token, and the fault that ends them.
struct Scan<'a>(&'a str);

impl Work for Scan<'_> {
    type Output = (Vec<usize>, Option<usize>);

    fn run(self, vectors: impl Vectors) -> Self::Output {
        let (mut scanner, mut tokens) = (Scanner::new(self.0.as_bytes(), 0), Vec::new());
        while !scanner.is_done() {
            scanner.pass_string(vectors);
            let (scanned, fault) = scanner.scan(vectors);
            tokens.extend(
                (0..64).filter(|bit| scanned.tokens >> bit & 1 == 1).map(|bit| scanned.start + bit),
            );
            if fault.is_some() {
                return (tokens, fault);
            }
        }
        (tokens, scanner.unclosed_string())
    }
}

/// The outline, if a glance accepts the text.
struct Outlined<'a>(&'a str);

impl Work for Outlined<'_> {
    type Output = Option<Vec<[u8; 2]>>;

    fn run(self, vectors: impl Vectors) -> Self::Output {
        let mut notes = [[0; 2]; _];
        let noted = Glance { text: self.0.as_bytes(), notes: &mut notes }.run(vectors)?;
        Some(notes[..noted.min(MAX_NOTED)].to_vec())
    }
}

fn agreed<W: Work<Output: PartialEq + std::fmt::Debug>>(work: impl Fn() -> W) -> W::Output {
    let mut outputs = run_with_all_vectors(work);
    outputs.dedup();
    assert_eq!(outputs.len(), 1, "{outputs:?}");
    outputs.remove(0)
}

/// Whether a glance accepts it.
fn check(text: &str) -> bool {
    // `RawValue` checks syntax only, so it accepts lone surrogates and `1e400`, as we must.
    let theirs = serde_json::from_str::<&RawValue>(text).ok().map(RawValue::get);
    assert_eq!(walk(text, MAX_DEPTH).ok().map(Raw::json), theirs, "{text}");
    assert_eq!(validate(text, MAX_DEPTH), walk(text, MAX_DEPTH), "{text}");
    agreed(|| Scan(text));
    let is_accepted = agreed(|| Outlined(text)).is_some();
    if is_accepted {
        let mut outline = Outline::default();
        let (object, spans) = outline.validate(text, MAX_DEPTH).unwrap();
        let count = object.members().count();
        let noted = (0..spans.len()).filter_map(|nth| member_at(object, spans, nth, Initials::ALL));
        let written =
            |(key, value): (super::Text, Raw)| format!("{}:{}", key.escaped(), value.json());
        let expected = object.members().filter(|_| count <= 16 && text.len() < 1 << 16);
        assert!(noted.map(written).eq(expected.map(written)), "{text}");
    }
    is_accepted
}

fn words(all: &'static str) -> impl Strategy<Value = &'static str> + Clone {
    select(all.split('|').collect::<Vec<_>>())
}

fn string() -> impl Strategy<Value = String> + Clone {
    let piece =
        words(r#"a|key| |é|😀|,|:|{|]|\"|\\|\n|\/|\u00e9|\ud83d|\\\\\\\\|some longer words"#);
    let pieces = |count| prop::collection::vec(piece.clone(), count);
    prop_oneof![6 => pieces(0..3), 1 => pieces(20..90)]
        .prop_map(|all| format!("\"{}\"", all.concat()))
}

fn spaced(json: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let space = words("||||||| |\n\t|\r\n  ");
    (space.clone(), json, space).prop_map(|(before, json, after)| [before, &json, after].concat())
}

fn object(value: impl Strategy<Value = String>, most: usize) -> impl Strategy<Value = String> {
    let member = (spaced(string()), spaced(value)).prop_map(|(key, value)| key + ":" + &value);
    prop::collection::vec(member, 0..most).prop_map(|all| format!("{{{}}}", all.join(",")))
}

fn payload() -> impl Strategy<Value = String> {
    let atom = words("0|-0|7|10|-12.50|1e400|2.5E-3|0e+0|12345678901234567890|true|false|null");
    let value =
        prop_oneof![atom.prop_map(String::from), string()].prop_recursive(5, 12, 3, |inner| {
            let items = prop::collection::vec(spaced(inner.clone()), 0..5);
            prop_oneof![object(inner, 4), items.prop_map(|all| format!("[{}]", all.join(",")))]
        });
    let value = value.boxed();
    prop_oneof![3 => object(value.clone(), 5), 1 => object(value, 20)]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(64), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn payloads_and_their_slips_are_judged_as_serde_json_judges_them(
        payload in payload(),
        slips in prop::collection::vec(
            (any::<Index>(), 0..2usize, words("||{|}|[|]|,|:|\"|\\| |\n|\0|\x0c|0|1|-|+|.|e|u|é|\"\"|[]|\"\":|,1")),
            12,
        ),
    ) {
        assert!(check(&payload));
        let tokens = agreed(|| Scan(&payload)).0;
        for (nth, (place, removed, inserted)) in slips.into_iter().enumerate() {
            // Most bytes are in strings, and most rules are about what is between them.
            let at = if nth % 3 == 0 { place.index(payload.len()) } else { *place.get(&tokens) };
            let (before, after) = payload.split_at(payload.floor_char_boundary(at));
            check(&[before, inserted, &after[after.ceil_char_boundary(removed)..]].concat());
        }
    }
}

#[test]
fn every_short_run_of_tokens_is_judged_as_serde_json_judges_it() {
    let tokens = ["{", "}", "[", "]", ",", ":", "\"\"", "\"\":", "1 "];
    let mut runs = vec![String::new()];
    for _ in 0..4 {
        runs = runs.iter().flat_map(|run| tokens.map(|token| [run, token].concat())).collect();
        for run in &runs {
            for text in [format!("{{{run}}}"), format!("{{\"\":[{run}]}}")] {
                let is_valid = serde_json::from_str::<&RawValue>(&text).is_ok();
                assert_eq!(agreed(|| Outlined(&text)).is_some(), is_valid, "{text}");
            }
        }
    }
}

#[test]
fn a_fault_in_a_string_is_found_wherever_blocks_meet() {
    for length in 0..260 {
        for filler in ["x".repeat(length), r"\\".repeat(length / 2)] {
            let start = format!("{{\"a\":\"{filler}");
            let text = |middle: &str| format!("{start}{middle}{:200}\"}}", "");
            assert!(check(&text(r#"\"\u00e9"#)));
            for (text, cause) in [
                (text(r"\x"), "invalid escape"),
                (text(r"\u12g4"), "invalid escape"),
                (text("\n"), "unescaped control"),
                (format!("{start}\\"), "invalid escape"),
                (start.clone(), "unclosed string"),
            ] {
                let error = validate(&text, MAX_DEPTH).unwrap_err();
                assert!(
                    error.offset() == start.len() && error.to_string().contains(cause),
                    "{text}"
                );
            }
        }
    }
}

#[test]
fn size_is_no_bar_to_a_glance_but_depth_is() {
    let within = |value: String| format!("{{\"a\":{value},\"b\":1}}");
    let nested = |levels| within("[0,".repeat(levels) + "0" + &",0]".repeat(levels));
    assert!(check(&nested(62)) && check(&within(format!("{:?}", [1.5; 2_000]))));
    for value in ["9".repeat(70), format!("{:?}", "x".repeat(70_000)), " ".repeat(70_000) + "1"] {
        assert!(check(&within(value)));
    }
    assert!(!check(&nested(63)) && !check(&nested(127)));
    assert!(validate(&nested(128), MAX_DEPTH).is_err());
}
