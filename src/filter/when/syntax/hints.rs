//! What to tell someone who wrote something that the language lacks.

use super::lexer::{Lexer, Token};
use crate::filter::when::error::{Compiled, excerpt, refuse};
use crate::filter::when::tree::{Field, Function, Method};

const RESERVED: &str = "await break case catch class const continue debugger default delete do \
    else enum export extends false finally for function if import in instanceof new null return \
    super switch this throw true try typeof var void while with yield";

const ARROW_PLACES: &str =
    "a filter is the expression alone; `item => …` goes in methods such as `some` and `map`";

pub(super) fn is_reserved(word: &str) -> bool {
    RESERVED.split(' ').any(|reserved| reserved == word)
}

/// The functions in a namespace such as `Math`.
pub(super) fn members_of(namespace: &str) -> impl Iterator<Item = &'static str> {
    let is_member = move |name: &&str| name.split_once('.').is_some_and(|(of, _)| of == namespace);
    Function::ALL.iter().map(|entry| entry.0).filter(is_member)
}

fn nearest<'n>(name: &str, known: impl Iterator<Item = &'n str>) -> Option<&'n str> {
    let name = excerpt(name).to_lowercase();
    let distances = known.map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known));
    distances.min().filter(|&(distance, _)| distance * 3 <= name.len()).map(|(_, known)| known)
}

fn token_hint(token: &str) -> Option<&'static str> {
    Some(match token.to_lowercase().as_str() {
        "and" | "&" => "write `&&`",
        "or" | "|" => "write `||`",
        "not" => "write `!`, as in `!(a && b)` or `!list.includes(x)`",
        "is" | "eq" => "write `===`",
        "<>" | "ne" => "write `!==`",
        "=~" | "~" | "matches" | "like" => "to match a pattern, write `/pattern/.test(text)`",
        "contains" | "includes" => "write `text.includes('x')`",
        "true" | "false" if token.starts_with(['T', 'F']) => "write `true` or `false`",
        "none" | "nil" => "write `null`",
        "len" | "size" => "write `value.length`",
        "^" => "there are no bitwise operators; a power is `**`",
        "<<" | ">>" | ">>>" => "there are no bitwise operators; use `*`, `/` and `Math.floor`",
        "++" | "--" => "a filter changes nothing; write `+ 1` or `- 1`",
        "instanceof" => "use `typeof` or `Array.isArray`",
        "new" | "regexp" => "write a regex as `/…/` and a set as `[…]`; the time is `Date.now()`",
        "function" | "async" => "write an arrow function: `item => item.size > 1`",
        "return" | ";" | "var" | "let" | "const" => "a filter is one expression; remove this",
        "if" | "else" => "write `test ? a : b`",
        "void" => "write `undefined`",
        "{" => "there are no object literals; for `(a || {}).b` write `a?.b`",
        "..." => "there is no spread; use `reduce`, `some` or `every`",
        "=>" => ARROW_PLACES,
        "`" => "a template cannot follow a value; is an operator missing?",
        "," => "join conditions with `&&` or `||`, and leave no list item empty",
        "#" => "a comment starts with `//`",
        "‘" | "’" | "“" | "”" => "use straight quotes: ' or \"",
        _ => return None,
    })
}

pub(super) fn unexpected<T>(lexer: &Lexer, expected: &str) -> Compiled<T> {
    let token = lexer.text();
    if lexer.token == Token::End {
        let hint = match lexer.previous_end {
            0 => "write a test such as `event.payload.name === 'fs_write'`".to_owned(),
            _ => format!("add {expected}"),
        };
        return refuse(lexer.previous_end, &format!("expected {expected}, found the end"), &hint);
    }
    let compares = matches!(token, "==" | "===" | "!=" | "!==" | "<=" | ">=");
    if lexer.token == Token::Punctuation && token.ends_with('=') && !compares {
        return refuse(lexer.start, "a filter cannot assign", "to compare, write `===`");
    }
    let hint = match token_hint(token) {
        Some(hint) => hint.to_owned(),
        None if token == "." => "a path starts at `event`, as in `event.payload.name`".to_owned(),
        None => format!("put {expected} before it, or remove it"),
    };
    refuse(lexer.start, &format!("expected {expected}, found `{}`", excerpt(token)), &hint)
}

pub(super) fn unknown_name<T>(lexer: &Lexer) -> Compiled<T> {
    let name = lexer.text();
    let shown = excerpt(name);
    let globals = Function::ALL.iter().filter_map(|entry| entry.0.split('.').next());
    let globals = globals.chain(["event", "undefined", "null", "NaN", "Infinity"]);
    let hint = if lexer.source[lexer.end..].trim_start().starts_with("=>") {
        ARROW_PLACES.to_owned()
    } else if Field::named(name).is_some() {
        format!("write `event.{name}`")
    } else if let Some(hint) = token_hint(name) {
        hint.to_owned()
    } else if let Some(known) = nearest(name, globals) {
        format!("did you mean `{known}`?")
    } else {
        format!("a field is `event.payload.{shown}`, and text needs quotes: `'{shown}'`")
    };
    let fault = if is_reserved(name) { "is not supported" } else { "is not defined" };
    refuse(lexer.start, &format!("`{shown}` {fault}"), &hint)
}

pub(super) fn unknown_function<T>(at: usize, name: &str) -> Compiled<T> {
    let namespace = name.split('.').next().unwrap_or(name);
    let hint = format!("there is {}", members_of(namespace).collect::<Vec<_>>().join(", "));
    refuse(at, &format!("`{}` is not supported", excerpt(name)), &hint)
}

pub(super) fn unknown_method<T>(at: usize, name: &str) -> Compiled<T> {
    let methods = || Method::ALL.iter().map(|entry| entry.0);
    let instead = match name {
        "contains" | "has" => Some("includes"),
        "lower" | "toLocaleLowerCase" => Some("toLowerCase"),
        "upper" | "toLocaleUpperCase" => Some("toUpperCase"),
        "strip" => Some("trim"),
        "trimLeft" => Some("trimStart"),
        "trimRight" => Some("trimEnd"),
        "substr" => Some("slice"),
        "any" | "exists" | "forEach" => Some("some"),
        "all" => Some("every"),
        "exec" | "search" | "matchAll" => Some("match"),
        _ => nearest(name, methods()),
    };
    let hint = match (name, instead) {
        ("length" | "size" | "len", _) => "write `.length`, with no parentheses".to_owned(),
        ("keys" | "values" | "entries", _) => format!("write `Object.{name}(value)`"),
        ("get", _) => "read a field as `value.name` or `value['name']`".to_owned(),
        ("equals", _) => "write `===`".to_owned(),
        (_, Some(instead)) => format!("use `.{instead}(…)`"),
        (_, None) => format!("the methods are {}", methods().collect::<Vec<_>>().join(", ")),
    };
    refuse(at, &format!("the method `{}` is not supported", excerpt(name)), &hint)
}

pub(super) fn not_a_callback<T>(lexer: &Lexer, method: &str) -> Compiled<T> {
    let hint = match lexer.text() {
        "(" => {
            "parameters are names, `[key, value]` or `{ name }`, with no defaults, types or `...`"
                .to_owned()
        }
        _ => format!("write `.{method}(item => …)`"),
    };
    refuse(lexer.start, &format!("`{method}` needs an arrow function"), &hint)
}
