//! V8's answers: `cases.jsonl` has the `seq` of each event in `events.jsonl` that matches.

use serde::Deserialize;
use umbilical::filter::WhenSet;

use crate::support::{compile, events, outcomes};

#[derive(Deserialize)]
struct Case {
    when: String,
    matches: Vec<u64>,
}

fn cases() -> Vec<Case> {
    include_str!("cases.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_case_alone_agrees_with_v8() {
    let (cases, events) = (cases(), events());
    assert_eq!(cases.len(), 742);
    for case in cases {
        let when = compile(&case.when);
        let matches = events.iter().filter(|event| when.test(event) == Ok(true));
        assert_eq!(matches.map(|event| event.seq).collect::<Vec<_>>(), case.matches, "{when:?}");
    }
}

#[test]
fn all_cases_in_one_set_agree_with_v8() {
    let cases = cases();
    let members: Vec<_> = cases.iter().map(|case| compile(&case.when)).collect();
    let mut set = WhenSet::new(&members);
    for event in events() {
        let outcomes = outcomes(&mut set, members.len(), &event);
        for ((case, when), outcome) in cases.iter().zip(&members).zip(outcomes) {
            assert_eq!(outcome == Ok(true), case.matches.contains(&event.seq), "{when:?}");
            assert_eq!(outcome, when.test(&event), "{when:?}");
        }
    }
}
