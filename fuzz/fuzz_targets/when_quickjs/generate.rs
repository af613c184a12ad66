//! Expressions and payloads from a grammar, with the fuzzer's bytes making each choice.
//!
//! In a rule, `§` and a letter stand for another rule. Operands are mostly of the kind that an
//! operation is for, and parentheses are often left out, which tests precedence.

use std::collections::BTreeMap;
use std::sync::Mutex;

const ANY: &str = "§p ¦ §s ¦ §n ¦ §a ¦ §b ¦ §l ¦ (§x) ¦ §x §o §x ¦ (§x §o §x) ¦ (§x ? §x : §x) \
    ¦ §p?.§k ¦ (§x).§k ¦ (§x)?.§k.§k ¦ §a.find(§f) ¦ §a.at(§n) ¦ JSON.parse(§s) ¦ /a/ ¦ /b/mi.§k \
    ¦ §a.reduce((x, y) => §x) ¦ §a.reduce((x, y, z) => §x, §x) ¦ §s.match(§r) ¦ §s.match('§t') \
    ¦ §s.match(§r)?.§k ¦ (§x).includes?.(§x) ¦ (§x)?.slice(§x).§k ¦ §s.at(§n) ¦ -§x ¦ !§x";
const PATH: &str = "event.payload.a ¦ event.payload.b ¦ event.payload.§k ¦ event.payload.§k.§k \
    ¦ event.payload.§k?.§k ¦ event.payload ¦ event.§k ¦ event";
const STRING: &str = "'§t' ¦ event.payload.s ¦ §p ¦ (§x) ¦ `§t${§x}` ¦ (§s + §x) ¦ (typeof §x) \
    ¦ String(§x) ¦ (§x).toString() ¦ §s.slice(§n) ¦ §s.slice(§n, §n) ¦ §s.substring(§n) \
    ¦ §s.substring(§n, §n) ¦ §s.charAt(§n) ¦ §s.trim() ¦ §s.trimStart() ¦ §s.trimEnd() \
    ¦ §s.toLowerCase() ¦ §s.toUpperCase() ¦ §s.replace(§s, §s) ¦ §s.replace(§r, §s) \
    ¦ §s.replace(§r, '[$&|$1|$2]') ¦ §s.replace(§r, (x, y, z) => [x, y, z]) ¦ §s.replace(§s, §f) \
    ¦ §s.replaceAll(§r, §s) ¦ §s.replaceAll('a', §s) ¦ §a.join() ¦ §a.join(§s) \
    ¦ JSON.stringify(§x) ¦ event.event_type";
const NUMBER: &str = "(§d) ¦ event.payload.n ¦ (§x) ¦ (+§x) ¦ §s.length ¦ §a.length \
    ¦ §s.indexOf(§s) ¦ §s.indexOf(§s, §n) ¦ §s.lastIndexOf(§s) ¦ §s.lastIndexOf(§s, §n) \
    ¦ §a.indexOf(§x) ¦ §a.indexOf(§x, §n) ¦ §a.lastIndexOf(§x) ¦ §a.lastIndexOf(§x, §n) \
    ¦ §a.findIndex(§f) ¦ Number(§x) ¦ Number(§s) ¦ parseInt(§s) ¦ parseInt(§s, §n) \
    ¦ parseFloat(§s) ¦ Math.abs(§n) ¦ Math.floor(§n) ¦ Math.ceil(§n) ¦ Math.round(§n) \
    ¦ Math.min(§n, §n) ¦ Math.max(§n, §n, §n) ¦ Math.max() ¦ (§n §o §n)";
const ARRAY: &str = "event.payload.l ¦ [] ¦ [§x] ¦ [§l, §l, §l] ¦ [§x, §x,] ¦ (§x) ¦ §s.split(§s) \
    ¦ §s.split(§r) ¦ §s.split(§r, §n) ¦ §s.split(§s, §n) ¦ §a.slice(§n) ¦ §a.slice(§n, §n) \
    ¦ §a.map(§f) ¦ §a.filter(§f) ¦ Object.keys(§x) ¦ Object.entries(event.payload)";
const BOOLEAN: &str = "§p === §l ¦ §p == §l ¦ §l != §p ¦ (§p === §l || §p === §l) ¦ §b && §b \
    ¦ [§l, §l].includes(§p) ¦ §r.test(§s) ¦ §s.includes('§t') ¦ §s.includes(§s, §n) \
    ¦ §s.startsWith(§s) ¦ §s.startsWith(§s, §n) ¦ §s.endsWith(§s) ¦ §s.endsWith(§s, §n) \
    ¦ §a.includes(§x) ¦ §a.includes(§x, §n) ¦ §a.some(§f) ¦ §a.every(§f) ¦ ('§k' in §x) \
    ¦ (§x).hasOwnProperty('§k') ¦ Object.hasOwn(§x, §x) ¦ Array.isArray(§x) ¦ Boolean(§x) \
    ¦ Number.isInteger(§n) ¦ Number.isFinite(§n) ¦ isNaN(§x) ¦ §s < §s";
/// These can cut a surrogate pair where the oracle cannot mend it.
const CUTTING: &str = "(§x)[§x] ¦ §s[§n] ¦ §a[§n] ¦ (§x)?.['§k'] ¦ Object.values(§x) \
    ¦ Object.entries(§x) ¦ §s.replaceAll(§s, §s) ¦ JSON.stringify(§x, null, §x)";
const FUNCTION: &str = "x => §x ¦ (x, y) => §x ¦ (x, y, z) => §x ¦ ([x, y]) => §x \
    ¦ ({ a: x, length: y }) => §x ¦ () => §x ¦ Boolean ¦ Number ¦ String ¦ parseInt ¦ Math.max";
const OPERATOR: &str =
    "=== ¦ !== ¦ == ¦ != ¦ < ¦ <= ¦ > ¦ >= ¦ + ¦ - ¦ * ¦ / ¦ % ¦ ** ¦ && ¦ || ¦ ?? ¦ in";
const KEY: &str = "a ¦ b ¦ s ¦ n ¦ l ¦ length ¦ toString ¦ valueOf ¦ constructor ¦ name ¦ includes \
    ¦ search ¦ keys ¦ index ¦ input ¦ groups ¦ source ¦ flags ¦ seq ¦ loop ¦ agent_id";
const LITERAL: &str = "§d ¦ '§t' ¦ null ¦ true ¦ false ¦ undefined ¦ NaN ¦ Infinity ¦ 0x1f ¦ .5";
/// Valid in JSON and in JavaScript.
const DIGITS: &str = "0 ¦ 1 ¦ 2 ¦ 3 ¦ -1 ¦ -2 ¦ -0 ¦ 0.5 ¦ -0.5 ¦ 1.50 ¦ 16 ¦ 1e2 ¦ 1e21 ¦ 1E-7 \
    ¦ 1e400 ¦ -1e400 ¦ 4294967297 ¦ 9007199254740993 ¦ 0.49999999999999994";
/// Valid in a JSON string and in a JavaScript one.
const TEXT: &str = r#"a ¦ b ¦ A ¦ n ¦ k ¦ s ¦ 0 ¦ 1 ¦ e ¦ x ¦ u ¦ . ¦ , ¦ - ¦ _ ¦ \u0020 ¦ / ¦ \/
    ¦ \n ¦ \r ¦ \t ¦ \\ ¦ \" ¦ \u0061 ¦ \u0000 ¦ é ¦ \u00e9 ¦ É ¦ ß ¦ ſ ¦ \u212a ¦ İ ¦ Σ ¦ \u2028
    ¦ \u0085 ¦ \ufeff ¦ \uff41 ¦ $ ¦ $1 ¦ $& ¦ $<g> ¦ [1] ¦ Infinity"#;
const PAIR: &str = r"🚀 ¦ \ud83d\ude80 ¦ 𐐀";
const PATTERN: &str = r"a ¦ b ¦ A ¦ k ¦ s ¦ é ¦ 1 ¦ . ¦ ^ ¦ $ ¦ \b ¦ \B ¦ \d ¦ \w ¦ \W ¦ \s ¦ \S
    ¦ \n ¦ \r ¦ \u00c9 ¦ \x61 ¦ \. ¦ \e ¦ \cJ ¦ \0 ¦ { ¦ ] ¦ [ab] ¦ [^a] ¦ [a-z] ¦ [^\W1] ¦ [\d-a]
    ¦ [] ¦ [^] ¦ [[&&~] ¦ \p{Lu} ¦ §e§e ¦ §e§e§e ¦ §e|§e ¦ (§e) ¦ (?:§e) ¦ (§e|) ¦ (?<g>§e) ¦ §e§q
    ¦ (§e)§q ¦ (?:§e|§e)§q";
const QUANTIFIER: &str = "* ¦ + ¦ ? ¦ *? ¦ +? ¦ ?? ¦ {2} ¦ {0} ¦ {1,2} ¦ {2,} ¦ {,2}";
const FLAGS: &str = " ¦ g ¦ i ¦ m ¦ s ¦ gi ¦ gm ¦ gims";
const JSON: &str =
    r#"§d ¦ "§t" ¦ null ¦ true ¦ false ¦ [] ¦ {} ¦ [§j] ¦ [ §j , §j ] ¦ {§m} ¦ {§m,§m}"#;
const MEMBER: &str = r#""a":§j ¦ "b": §j ¦ "§k":§j ¦ "\u0061":§j ¦ "§t":§j ¦ "§d":§j"#;
const PAYLOAD: &str = r#"{"s":"§t§t","n":§d,"l":[§j,§j,§j],§m,§m,§m}"#;

const MAX_DEPTH: usize = 9;

pub struct Case {
    pub source: String,
    pub payload: String,
}

impl Case {
    pub fn new(bytes: &[u8]) -> Self {
        let mut writer = Writer { bytes: bytes.iter(), has_pairs: false };
        writer.has_pairs = writer.choose(4) == 1;
        let (mut source, mut payload) = (String::new(), String::new());
        writer.write("§x", 0, &[], &mut source);
        writer.write(PAYLOAD, MAX_DEPTH / 2, &[], &mut payload);
        Self { source, payload }
    }
}

/// Split once: instrumented text handling would take most of the fuzzer's time.
fn forms_of(rule: &'static str) -> &'static [&'static str] {
    // In a static, where the leak checker still finds them at the end.
    static FORMS: Mutex<BTreeMap<(usize, usize), &[&str]>> = Mutex::new(BTreeMap::new());
    let split = || &*rule.split('¦').map(str::trim).collect::<Vec<_>>().leak();
    FORMS.lock().unwrap().entry((rule.as_ptr().addr(), rule.len())).or_insert_with(split)
}

struct Writer<'b> {
    bytes: std::slice::Iter<'b, u8>,
    /// Whether text can hold surrogate pairs. Every regex then has the `u` flag.
    has_pairs: bool,
}

impl Writer<'_> {
    fn choose(&mut self, count: usize) -> usize {
        self.bytes.next().map_or(0, |&byte| usize::from(byte) % count)
    }

    /// Writes one of the rule's forms. The first always leads to an end.
    fn write(
        &mut self,
        rule: &'static str,
        depth: usize,
        scope: &[&'static str],
        out: &mut String,
    ) {
        let forms = forms_of(rule);
        let form = forms[if depth < MAX_DEPTH { self.choose(forms.len()) } else { 0 }];
        let mut parts = form.split('§');
        out.extend(parts.next());
        for part in parts {
            let mut scope = scope.to_vec();
            if let Some(head) = out.strip_suffix("=> ") {
                let parameters = head.rsplit('(').next().unwrap_or(head);
                let parameters = if head.ends_with("x ") { "x" } else { parameters };
                scope.extend(["x", "y", "z"].into_iter().filter(|name| parameters.contains(name)));
            }
            self.expand(part.as_bytes()[0], depth + 1, &scope, out);
            out.push_str(&part[1..]);
        }
    }

    fn expand(&mut self, letter: u8, depth: usize, scope: &[&'static str], out: &mut String) {
        let (rule, depth) = match letter {
            b'x' | b'p' if !scope.is_empty() && self.choose(2) == 0 => {
                (scope[self.choose(scope.len())], 0)
            }
            b'x' if !self.has_pairs && self.choose(8) == 1 => (CUTTING, depth),
            b'x' => (ANY, depth),
            b'p' => (PATH, 0),
            b's' => (STRING, depth),
            b'n' => (NUMBER, depth),
            b'a' => (ARRAY, depth),
            b'b' => (BOOLEAN, depth),
            b'f' => (FUNCTION, depth),
            b'o' => (OPERATOR, 0),
            b'k' => (KEY, 0),
            b'l' => (LITERAL, 0),
            b'd' => (DIGITS, 0),
            b't' => {
                for _ in 0..self.choose(7) {
                    let is_pair = self.has_pairs && self.choose(3) == 1;
                    self.write(if is_pair { PAIR } else { TEXT }, 0, scope, out);
                }
                return;
            }
            // `q{11}` makes a pattern wide, and those are run in another way.
            b'r' if self.has_pairs => ("/§e/§gu ¦ /§e|q{11}/§gu", 3),
            b'r' => ("/§e/§g ¦ /§e|q{11}/§g", 3),
            b'e' => (PATTERN, depth),
            b'q' => (QUANTIFIER, 0),
            b'g' => (FLAGS, 0),
            b'j' => (JSON, depth),
            b'm' => (MEMBER, depth),
            _ => unreachable!("no rule is called {}", char::from(letter)),
        };
        self.write(rule, depth, scope, out);
    }
}
