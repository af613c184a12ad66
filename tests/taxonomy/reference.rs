//! Keeps the reference in docs/events.md in step with the registry.

use std::{env, fs};

use umbilical::taxonomy::{FieldInfo, TypeInfo, types};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/events.md");
const MARK: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test --test taxonomy -->\n";

fn row(field: &FieldInfo) -> String {
    let optional = if field.optional { "?" } else { "" };
    let typescript = field.typescript().replace("(string & {})", "…").replace('|', "\\|");
    format!("| `{}{optional}` | `{typescript}` | {} |\n", field.name, field.doc)
}

fn section(info: &TypeInfo) -> String {
    let TypeInfo { name, summary, struct_name, stability, fields, .. } = info;
    let head = if fields.is_empty() { "" } else { "\n| Field | Type | Holds |\n|---|---|---|\n" };
    let rows: String = fields.iter().map(row).collect();
    format!("\n### `{name}`\n\n{summary} (`{struct_name}`, {stability})\n{head}{rows}")
}

#[test]
fn the_page_lists_what_the_registry_has() {
    let page = fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    let (written_by_hand, _) = page.split_once(MARK).expect("the page has lost its mark");
    let expected = format!("{written_by_hand}{MARK}{}", types().map(section).collect::<String>());
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, expected).unwrap();
    } else {
        assert!(page == expected, "docs/events.md is out of date; run again with UPDATE_DOCS=1");
    }
}
