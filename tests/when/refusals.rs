use umbilical::filter::When;

/// Each case has `‸` where the caret belongs, and words from the message or the hint.
#[test]
fn a_refusal_points_at_the_place_and_helps() {
    for (marked, help) in [
        ("‸", "event.payload.name"),
        ("event.seq ‸= 1", "`===`"),
        ("event.seq ‸+= 1", "cannot assign"),
        ("event.seq ‸and true", "`&&`"),
        ("event.seq ‸OR true", "`||`"),
        ("‸not event.seq", "`!`"),
        ("event.seq ‸& 1", "`&&`"),
        ("event.seq‸++", "changes nothing"),
        ("event.seq ‸<> 1", "`!==`"),
        ("event.seq === ‸None", "`null`"),
        ("event.seq === ‸True", "`true`"),
        ("event.source === ‸agent", "'agent'"),
        ("event.source === ‸“agent”", "straight quotes"),
        ("event.source.‸contains('a')", ".includes("),
        ("event.source.‸startswith('a')", ".startsWith("),
        ("event.source.‸length()", "no parentheses"),
        ("event.source.‸padStart(2)", "the methods are"),
        ("event.source[event.seq]‸()", "cannot be called"),
        ("‸payload.x", "`event.payload`"),
        ("‸evnet.seq", "`event`"),
        ("‸.payload.x", "starts at `event`"),
        ("event ‸=> event.seq", "expression alone"),
        ("‸new Date()", "Date.now()"),
        ("‸Math.random()", "Math.round"),
        ("‸Number.isNaN(1)", "Number.isFinite"),
        ("typeof ‸parseInt", "as a value"),
        ("event.seq‸;", "one expression"),
        ("(event.seq‸, 1)", "`&&`"),
        ("(event.payload.a || ‸{}).b", "`a?.b`"),
        ("Math.max(‸...[1])", "spread"),
        ("[1, ‸, 2]", "empty"),
        ("(event.seq > 1‸", "add `)`"),
        ("event.seq ?? 1 ‸|| 2", "parentheses"),
        ("event.seq && 1 ‸?? 2", "parentheses"),
        ("‸-2 ** 2", "parentheses"),
        ("'é' + ‸'open", "never ends"),
        ("‸`${1}", "never ends"),
        ("1 ‸/* open", "never ends"),
        ("'‸\\u12'", "incomplete"),
        ("'‸\\1'", "octal"),
        ("‸010", "leading zero"),
        ("‸1__0", "100_000"),
        ("‸10n", "BigInt"),
        ("[1].some(x => ‸{ return x })", "braces"),
        ("[1].some(‸function (x) { return x })", "item =>"),
        ("[1].some(‸(x = 1) => x)", "defaults"),
        ("[1].some(‸)", "item =>"),
        ("[1].some((x, x) ‸=> x)", "same name"),
        ("[1].some(x => 1) && ‸x", "not defined"),
        ("event.seq.‸toString(16)", "radix"),
        ("JSON.stringify(event, ‸['seq'])", "replacers"),
        ("event.payload.‸__proto__", "typeof"),
        ("event.constructor.‸prototype", "typeof"),
        ("event.source.‸match(event.sig)", "literal"),
        ("/a‸(?=b)/.test('')", "look-ahead"),
        ("/‸(?<!b)a/.test('')", "look-behind"),
        ("/(a)‸\\1/.test('')", "back-references"),
        ("/‸(?i)a/.test('')", "flags go last"),
        ("/a/‸y.test('')", "flags"),
        ("/a/i‸i.test('')", "once each"),
        ("/a+‸+/.test('')", "nothing to repeat"),
        ("/‸(a/.test('')", "never closed"),
        ("/[‸z-a]/.test('')", "lower end"),
        ("/‸\\ud83d/.test('')", "surrogate"),
        ("/‸\\p{Greek}/u.test('')", "Script="),
        ("[‸/a/g].some(r => r.test('a'))", "drop the `g`"),
        ("'ab'.match(‸/(?:(a)|b)+/)", "backtracks"),
        ("'ab'.replace(‸/(|a)+/, '')", "backtracks"),
    ] {
        let error = When::compile(&marked.replace('‸', "")).expect_err(marked);
        assert_eq!(Some(error.offset()), marked.find('‸'), "{error}");
        assert!(format!("{} {}", error.message(), error.hint()).contains(help), "{error}");
    }
}

#[test]
fn the_caret_stands_under_the_place_in_a_long_line() {
    let padding = "'é' && ".repeat(200);
    let source = format!("true &&\r\n{padding}\toops && {padding}\n'\u{1b}[2J'");
    let shown = When::compile(&source).unwrap_err().to_string();
    let [_, line, caret, _] = shown.lines().collect::<Vec<_>>()[..] else { panic!("{shown}") };
    assert!(line.starts_with("  …") && line.ends_with('…') && line.chars().count() <= 100);
    assert!(line.chars().skip(caret.len() - 1).collect::<String>().starts_with("oops"), "{shown}");
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    let shown = When::compile("'\u{1b}[2J\u{202e}' \u{7}").unwrap_err().to_string();
    assert!(!shown.contains(['\u{1b}', '\u{202e}', '\u{7}']), "{shown:?}");
}
