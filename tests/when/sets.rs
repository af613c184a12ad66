use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use umbilical::Outline;
use umbilical::filter::{When, WhenSet};

use crate::support::{compile, event, outcomes, outlined};

fn clause() -> impl Strategy<Value = String> {
    let path = || {
        let keys =
            ["a", "b", "c", "d", "e", "f", "g", "a.b", "a?.b", "a?.b.a", "a.length", "valueOf"];
        select(keys.to_vec()).prop_map(|keys| format!("event.payload.{keys}"))
    };
    let subject = || prop_oneof![5 => path(), 1 => Just("event.event_type".to_owned())];
    let constant = || {
        let all = [
            "'x'",
            "'é'",
            "'1'",
            "''",
            "1",
            "-0",
            "true",
            "null",
            "undefined",
            "NaN",
            "'custom.test'",
        ];
        select(all.to_vec())
    };
    let operator = select(vec!["===", "===", "==", "!==", ">"]);
    prop_oneof![
        4 => (subject(), operator, constant()).prop_map(|(s, op, c)| format!("{s} {op} {c}")),
        1 => (subject(), constant(), constant()).prop_map(|(s, c, d)| format!("[{c}, {d}].includes({s})")),
        1 => (subject(), constant(), constant()).prop_map(|(s, c, d)| format!("({s} == {c} || {d} == {s})")),
        1 => subject().prop_map(|subject| format!("{subject}.includes('é')")),
        1 => subject(),
    ]
}

fn payload() -> impl Strategy<Value = String> {
    let object = |values: BoxedStrategy<String>| {
        let key = select(vec!["a", "a", r"\u0061", "b", "b", "c", "f", "g", "valueOf"]);
        let member = (key, values).prop_map(|(key, value)| format!(r#""{key}": {value}"#));
        prop::collection::vec(member, 0..6).prop_map(|all| format!("{{{}}}", all.join(",")))
    };
    let leaves = [
        r#""x""#,
        r#""é""#,
        r#""\u00e9""#,
        r#""1""#,
        r#""""#,
        "1.0",
        "0",
        "true",
        "null",
        r#"["x"]"#,
    ];
    let value = select(leaves.to_vec()).prop_map(String::from).prop_recursive(2, 8, 3, object);
    object(value.boxed())
}

/// With too many members for an outline.
fn widened(payload: &str) -> String {
    let filler = r#""z":0,"#.repeat(20);
    format!("{{{filler}{}", &payload[1..]).replace(",}", "}")
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_set_answers_as_each_member_does_alone(
        members in prop::collection::vec(prop::collection::vec(clause(), 1..4), 0..80),
        payloads in prop::collection::vec(payload(), 8),
    ) {
        let members: Vec<When> = members.iter().map(|all| compile(&all.join(" && "))).collect();
        let mut set = WhenSet::new(&members);
        for payload in &payloads {
            let alone: Vec<_> = members.iter().map(|when| when.test(&event(payload))).collect();
            for event in [event(payload), event(&widened(payload)), outlined(payload, &mut Outline::default())] {
                prop_assert_eq!(&outcomes(&mut set, members.len(), &event), &alone);
            }
        }
    }

    /// Behind a parameter, nothing is a known path and nothing is indexed.
    #[test]
    fn planned_paths_answer_as_the_general_way_does(clause in clause(), payload in payload()) {
        let general = compile(&format!("[event].some(event => {clause})"));
        for event in [event(&payload), event(&widened(&payload)), outlined(&payload, &mut Outline::default())] {
            prop_assert_eq!(compile(&clause).test(&event), general.test(&event));
        }
    }
}

#[test]
fn names_of_every_length_are_told_apart_however_they_are_written() {
    let names: Vec<String> = (0..20)
        .flat_map(|len| {
            (0..=len).map(move |at| (0..len).map(move |it| if it == at { 'b' } else { 'a' }))
        })
        .map(String::from_iter)
        .chain([r"\n", "\n"].map(String::from))
        .collect();
    for source in ["event.payload.key === #", "event.payload[#] === #"] {
        let member = |name| compile(&source.replace('#', &format!("{name:?}")));
        let mut set = WhenSet::new(&names.iter().map(member).collect::<Vec<_>>());
        for (index, name) in names.iter().enumerate() {
            for written in [format!("{name:?}"), format!("{name:?}").replacen('a', r"\u0061", 1)] {
                let payload = format!(r#"{{"key":{written},{written}:{written}}}"#);
                let outcomes =
                    outcomes(&mut set, names.len(), &outlined(&payload, &mut Outline::default()));
                let matches: Vec<_> =
                    (0..names.len()).filter(|&it| outcomes[it] == Ok(true)).collect();
                assert_eq!(matches, [index], "{payload}");
            }
        }
    }
}

#[test]
fn a_key_is_found_whichever_of_its_characters_are_escaped() {
    for (key, written) in [
        ("ab", r"a\u0062"),
        ("/a", r"\/a"),
        ("\n", r"\n"),
        ("\"", r#"\""#),
        ("é", r"\u00e9"),
        ("é", "é"),
        ("", ""),
    ] {
        for payload in [format!(r#"{{"{written}":1}}"#), format!("{{\n \"{written}\" : 1 }}")] {
            let when = compile(&format!("event.payload[{key:?}] === 1"));
            assert_eq!(when.test(&event(&payload)), Ok(true), "{payload}");
        }
    }
}

#[test]
fn lists_after_lists_do_not_multiply() {
    let list = format!("{:?}", (0..300).collect::<Vec<_>>());
    let clauses = ["a", "b", "c", "d"].map(|key| format!("{list}.includes(event.payload.{key})"));
    let when = compile(&clauses.join(" && "));
    let mut set = WhenSet::new([&when, &when]);
    let all_listed = event(r#"{"a": 1, "b": 299, "c": 0, "d": 7}"#);
    assert_eq!(outcomes(&mut set, 2, &all_listed), [Ok(true), Ok(true)]);
    assert_eq!(outcomes(&mut set, 2, &event(r#"{"a": 1, "b": 2}"#)), [Ok(false), Ok(false)]);
}

#[test]
fn a_report_may_run_other_filters() {
    let members = ["event.payload.a", "event.payload.b"].map(compile);
    let (other, mut reports) = (compile("event.payload.z === 'z'"), 0);
    WhenSet::new(&members).evaluate(&event(r#"{"a": 1, "b": 1}"#), |_, outcome| {
        assert_eq!((outcome, other.test(&event(r#"{"z": "z"}"#))), (Ok(()), Ok(true)));
        reports += 1;
    });
    assert_eq!(reports, 2);
}

#[test]
fn one_member_running_out_costs_the_others_nothing() {
    let greedy = "event.payload.s.split('').reduce(text => text + text, 'a')";
    let members = [greedy, "`${event.payload.s}`.length === 40"].map(compile);
    let payload = format!(r#"{{"s": "{}"}}"#, "a".repeat(40));
    let outcomes = outcomes(&mut WhenSet::new(&members), 2, &event(&payload));
    assert!(outcomes[0].is_err() && outcomes[1] == Ok(true), "{outcomes:?}");
}
