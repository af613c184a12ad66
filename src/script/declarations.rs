//! The TypeScript declarations of what a script sees.

use crate::taxonomy::{FieldInfo, TypeInfo, types};

/// The text of `adf.d.ts`: `adf`, the other globals, and the payload of every known event type.
///
/// ```
/// assert!(umbilical::script::declarations().contains(r#""db.write": {"#));
/// ```
pub fn declarations() -> String {
    let payloads: String = types().map(payload).collect();
    format!(
        "{}\n/** The payload of each known event type. */\ninterface UmbilicalPayloads {{\n{payloads}}}\n",
        include_str!("globals.d.ts").replace("\r\n", "\n")
    )
}

fn payload(info: &TypeInfo) -> String {
    let TypeInfo { name, summary, stability, fields, .. } = info;
    let member = |field: &FieldInfo| format!("    {}\n    {field};\n", comment(field.doc));
    let members: String = fields.iter().map(member).collect();
    format!("  {}\n  {name:?}: {{\n{members}  }};\n", comment(&format!("{summary} ({stability})")))
}

fn comment(text: &str) -> String {
    format!("/** {} */", text.replace("*/", "*\\/"))
}
