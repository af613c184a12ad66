//! Made-up prose, commands and program output.

use fastrand::Rng;

const WORDS: &str = "the a of to in is that it we now so then this should will not test file \
    function value line change error result parser column order total rounding before after \
    because returns check again first missing expected handler config cache request empty list \
    look run update fix confirm behaviour looks instead branch import module invoice currency";
const NAMES: &str = "total order invoice ledger parse_row rate amount cursor session items \
    to_cents retry_count customer batch schema loader value result config logger";
const FOREIGN: &str = "café naïve größe résumé → — ✓ 注文 請求書 заказ 🙂";
const ERRORS: &str = "ValueError KeyError SyntaxError timeout denied";

/// One of the space-separated `choices`.
pub fn pick(rng: &mut Rng, choices: &'static str) -> &'static str {
    let choices: Vec<_> = choices.split(' ').collect();
    choices[rng.usize(..choices.len())]
}

pub fn prose(rng: &mut Rng, bytes: usize) -> String {
    fill(rng, bytes, |rng| match rng.u8(..200) {
        0 => format!("{} ", pick(rng, FOREIGN)),
        1..=2 => format!("\"{}\" ", pick(rng, NAMES)),
        3..=4 => format!("{}.\n\n", pick(rng, WORDS)),
        5..=14 => format!("`{}` ", pick(rng, NAMES)),
        15..=26 => format!("{}. ", pick(rng, WORDS)),
        _ => format!("{} ", pick(rng, WORDS)),
    })
}

/// Numbered lines of source code, as a file viewer shows them.
pub fn listing(rng: &mut Rng, bytes: usize) -> String {
    let mut number = rng.u32(1..1_500);
    fill(rng, bytes, |rng| {
        number += 1;
        let [a, b, c] = [(); 3].map(|()| pick(rng, NAMES));
        let code = match rng.u8(..100) {
            0 => format!("# {}", pick(rng, FOREIGN)),
            1..=2 => format!("\t{a} = re.compile(r\"\\d+\\.{b}\")"),
            3..=14 => String::new(),
            15..=24 => format!("def {a}(self, {b}, {c}=None):"),
            25..=34 => format!("{a} = {b}.get(\"{c}\", {})", rng.u8(..)),
            35..=49 => format!("# {}", prose(rng, 48).replace('\n', " ")),
            50..=64 => format!("if {a} is not None and {b} > {}:", rng.u8(..)),
            65..=79 => format!("return self.{a}({b}) + {c}"),
            _ => format!("{a}_{b} = {c}.{a}({b})"),
        };
        format!("{number}:{}{code}\n", "    ".repeat(rng.usize(..4)))
    })
}

pub fn failure(rng: &mut Rng, bytes: usize) -> String {
    let (context, error) = (listing(rng, bytes), pick(rng, ERRORS));
    format!("{context}{error}: {}", prose(rng, 40))
}

pub fn command(rng: &mut Rng, tool: &str) -> String {
    let file = format!("{}/{}.py", pick(rng, "src src src tests"), pick(rng, NAMES));
    match tool {
        "edit" => {
            let bytes = rng.usize(30..400);
            format!("edit {file}\n{}", listing(rng, bytes))
        }
        _ => format!("{tool} {file}\n"),
    }
}

/// Joins pieces, and cuts them to at most `bytes`.
fn fill(rng: &mut Rng, bytes: usize, mut piece: impl FnMut(&mut Rng) -> String) -> String {
    let mut text = String::new();
    while text.len() < bytes {
        text += &piece(rng);
    }
    text.truncate(text.floor_char_boundary(bytes));
    text
}
