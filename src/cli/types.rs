//! `umbilical types`.

use std::fmt::Write;

use umbilical::config::unknown_type_warning;
use umbilical::filter::TypePattern;
use umbilical::taxonomy::{self, TypeInfo};

use super::exit::{Done, Failure, Outcome};
use super::terminal;

const CUSTOM: &str = "custom.* is open: agents choose these names and their payloads.\n";

/// List the event types, with their stability and payload fields
#[derive(clap::Args)]
pub struct Arguments {
    /// One type to describe in full, or a namespace (`tool.*`) to list
    #[arg(value_name = "TYPE", default_value = "*", hide_default_value = true)]
    pattern: TypePattern,
}

pub fn run(Arguments { pattern }: Arguments) -> Outcome {
    if let Some(warning) = unknown_type_warning(&pattern) {
        return Err(Failure::Message(warning));
    }
    let selected: Vec<_> = taxonomy::types().filter(|info| pattern.matches(info.name)).collect();
    let text = match selected[..] {
        [] => CUSTOM.into(),
        [info] if !pattern.is_wildcard() => describe(info),
        _ => list(&selected),
    };
    terminal::print(text.as_bytes())?;
    Ok(Done::Cleanly)
}

fn list(types: &[&TypeInfo]) -> String {
    let width = types.iter().map(|info| info.name.len()).max().unwrap_or(0);
    let mut text = String::new();
    for TypeInfo { name, stability, fields, .. } in types {
        let names =
            fields.iter().map(|field| [field.name, if field.optional { "?" } else { "" }].concat());
        let names = names.collect::<Vec<_>>().join(", ");
        _ = writeln!(text, "{name:width$}  {stability:11}  {{{names}}}");
    }
    text
}

fn describe(info: &TypeInfo) -> String {
    let mut text = format!("{} ({})\n{}\n", info.name, info.stability, info.summary);
    if !info.fields.is_empty() {
        text.push('\n');
    }
    for field in info.fields {
        _ = writeln!(text, "  {field}");
        if !field.doc.is_empty() {
            _ = writeln!(text, "      {}", field.doc);
        }
    }
    text
}
