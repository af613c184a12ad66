use umbilical::filter::When;

use crate::support::run;

fn refusal(source: &str) -> String {
    When::compile(source).unwrap_err().message().to_owned()
}

fn numbers(count: usize) -> String {
    format!("{:?}", (0..count).collect::<Vec<_>>())
}

#[test]
fn an_expression_can_have_16_kib() {
    assert_eq!(run(&format!("{:16384}", "true"), "{}"), Ok(true));
    assert!(refusal(&format!("{:16385}", "true")).contains("16 KiB"));
}

#[test]
fn every_kind_of_nesting_is_limited() {
    for (before, after) in [
        ("(", ")"),
        ("[", "]"),
        ("!", ""),
        ("- ", ""),
        ("", "+1"),
        ("1**", ""),
        ("", "<1"),
        ("0?0:", ""),
        ("`${", "}`"),
        ("'a'[", "]"),
        ("isNaN(", ")"),
        ("(", ".a)"),
        ("[1].map(x=>", ")"),
    ] {
        let nested = |levels| format!("{}event{}", before.repeat(levels), after.repeat(levels));
        let when = When::compile(&nested(63)).unwrap_or_else(|error| panic!("{error}"));
        _ = when.test(&crate::support::event("{}"));
        for levels in [65, 16_000 / (before.len() + after.len())] {
            assert!(refusal(&nested(levels)).contains("64 levels"), "{before}{after}");
        }
    }
    assert!(refusal(&"0||0&&0==0<0+0*[0].map(x=>".repeat(600)).contains("levels"));
    assert!(When::compile(&format!("[].map(({}", "[".repeat(16_000))).is_err());
    assert!(refusal(&format!("/{}/", "(".repeat(16_000))).contains("levels"));
}

#[test]
fn lists_of_conditions_can_be_long() {
    for operator in ["&&", "||", "??"] {
        assert_eq!(run(&vec!["event"; 2_000].join(operator), "{}"), Ok(true));
    }
    assert_eq!(run(&format!("event.source{}", ".trim()".repeat(2_000)), "{}"), Ok(true));
}

#[test]
fn regexes_share_one_size_limit() {
    assert!(refusal("/((a{999}){999}){999}/.test('')").contains("too large"));
    assert!(refusal("/a{99999999999999999999999}/.test('')").contains("too large"));
    assert!(refusal(&format!("/{}/iu", r"\W".repeat(8_000))).contains("too large"));
    assert!(refusal(&[r"/\d{4999}/"; 3].join("||")).contains("too large"));
}

#[test]
fn runaway_work_throws() {
    let payload = format!(r#"{{"all": {}, "text": "{}"}}"#, numbers(300), "a".repeat(20_000));
    for (source, limit) in [
        ("$all.some(a => $all.some(b => $all.some(c => a + b + c < 0)))", "steps"),
        ("$all.some(a => $all.some(b => $text.includes('b')))", "steps"),
        ("$text.replace(/a.*b|a/g, '')", "steps"),
        ("$all.reduce(text => text + text, 'a')", "memory"),
        ("$text.replaceAll('a', () => $text)", "steps"),
        ("$all.slice(0, 60).reduce(pair => [pair, pair], []) + ''", "steps"),
        ("$all.reduce(inner => [inner], []) + ''", "deeply"),
        ("JSON.stringify($all.reduce(inner => [inner], []))", "deeply"),
    ] {
        let thrown = run(&source.replace('$', "event.payload."), &payload).expect_err(source);
        assert!(thrown.starts_with("RangeError") && thrown.contains(limit), "{source}: {thrown}");
    }
}

/// Letters in an order that never settles into a pattern.
fn noise(count: usize) -> String {
    let states = std::iter::successors(Some(1u32), |state| {
        Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223))
    });
    states.map(|state| if state >> 31 == 0 { 'a' } else { 'b' }).take(count).collect()
}

#[test]
fn text_that_makes_a_regex_slow_is_charged_for_that() {
    let payload = format!(r#"{{"text": "c{}c"}}"#, noise(1 << 20));
    for source in [
        "/[ab]*a[ab]{20}[^abc]/.test($text)",
        "/(?:a|b)*a(?:a|b){200}[^abc]/.test($text)",
        // Here it is the way back to the start of the match.
        "$text.match(/[ab]{20}a[ab]*c/)",
        "$text.match(/(?:[ab]{1,40})*(c)$/)",
    ] {
        let thrown =
            run(&source.replace("$text", "event.payload.text"), &payload).expect_err(source);
        assert!(thrown.contains("steps"), "{source}: {thrown}");
    }
}

#[test]
fn a_wide_regex_answers_on_much_plain_text_and_on_a_little_slow_text() {
    let when = When::compile("/a[ab]{20}[^ab]/.test(event.payload.text)").unwrap();
    let test =
        |text: String| when.test(&crate::support::event(&format!(r#"{{"text": "{text}"}}"#)));
    for start in [noise(50_000), "a plain sentence ".repeat(60_000) + "a"] {
        assert_eq!(test(format!("{start}{}.", "b".repeat(21))), Ok(false));
        assert_eq!(test(format!("{start}a{}.", "b".repeat(20))), Ok(true));
    }
}

#[test]
fn work_in_proportion_to_the_payload_fits() {
    let members: Vec<_> = (0..5_000).map(|key| format!(r#""k{key}": {key}"#)).collect();
    let (all, map, text) = (numbers(100_000), members.join(","), r"Line\n".repeat(200_000));
    let payload = format!(r#"{{"all": {all}, "map": {{{map}}}, "text": "{text}"}}"#);
    for source in [
        "$all.every((n, i) => i === 0 || n > $all[i - 1] && i < $all.length)",
        "$all.map(n => `${n}`).reduce(inner => [inner], [])",
        "Object.keys($map).every(key => $map[key] >= 0)",
        "$text.toLowerCase().split('\\n').filter(line => line === 'line').length === 200_000",
        "JSON.parse(JSON.stringify(event)).payload.all.at(-1) === 99_999",
    ] {
        assert_eq!(run(&source.replace('$', "event.payload."), &payload), Ok(true), "{source}");
    }
}

#[test]
fn the_deepest_payload_can_be_written_out() {
    let payload = format!(r#"{{"a":{}1{}}}"#, "[".repeat(127), "]".repeat(127));
    assert_eq!(run("event.payload.a == 1 && JSON.stringify(event).length", &payload), Ok(true));
}

#[test]
fn all_the_limits_together_fit_on_an_ordinary_stack() {
    let payload = format!(r#"{{"a":{}1{}}}"#, r#"{"a":"#.repeat(127), "}".repeat(127));
    let regex = format!("/{}a{}/", "(b|".repeat(32), ")+".repeat(32));
    let innermost = format!("{regex}.test(JSON.stringify(event))");
    let source = format!("{}{innermost}{}", "[1].some(x => ".repeat(61), ")".repeat(61));
    assert_eq!(run(&source, &payload), Ok(true));
}
