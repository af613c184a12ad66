//! Config text to a JSON value, with the position of each part beside it.

use std::collections::BTreeMap;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use saphyr::{LoadableYamlNode, MarkedYaml, Scalar, YamlData};
use serde_json::{Map, Value};

use super::error::{ConfigError, Position, Remark};

pub(super) const MAX_BYTES: usize = 16 << 20;
pub(super) const TOO_LARGE: &str = "a config can be at most 16 MiB";

/// Where a value is written (a member: its key), in the shape of that value.
#[derive(Debug, Clone, Default)]
pub(super) struct Places {
    pub position: Option<Position>,
    pub members: BTreeMap<String, Places>,
    pub items: Vec<Places>,
}

impl Places {
    fn at(position: Position) -> Self {
        Self { position: Some(position), ..Self::default() }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Syntax {
    /// JSON, with comments and trailing commas allowed.
    Jsonc,
    Yaml,
}

type Fault = (Option<Position>, String);

pub(super) fn parse(
    file: &str,
    text: &str,
    syntax: Syntax,
) -> Result<(Value, Places), ConfigError> {
    let text = text.trim_start_matches('\u{feff}');
    let parsed = match syntax {
        _ if text.len() > MAX_BYTES => Err((None, TOO_LARGE.into())),
        Syntax::Jsonc => parse_jsonc(text),
        Syntax::Yaml => parse_yaml(text),
    };
    parsed
        .and_then(|root| root.ok_or((None, "it is empty; the smallest config is `{}`".into())))
        .map_err(|(position, message)| Remark::about_file(file, position, message).into())
}

fn parse_jsonc(text: &str) -> Result<Option<(Value, Places)>, Fault> {
    let options = jsonc_parser::ParseOptions {
        allow_missing_commas: false,
        allow_non_finite_numbers: false,
        ..Default::default()
    };
    let parsed =
        jsonc_parser::parse_to_ast(text, &Default::default(), &options).map_err(|error| {
            (
                Some((error.line_display(), error.column_display())),
                format!("not valid JSON: {}", error.kind()),
            )
        })?;
    let Some(root) = parsed.value else { return Ok(None) };
    let places = jsonc_places(&root, &mut Cursor { text, offset: 0, position: (1, 1) })?;
    Ok(Some((root.into(), places)))
}

fn jsonc_places(node: &ast::Value, cursor: &mut Cursor) -> Result<Places, Fault> {
    let mut places = Places::at(cursor.advance_to(node.start()));
    match node {
        ast::Value::Array(array) => {
            for item in &array.elements {
                places.items.push(jsonc_places(item, cursor)?);
            }
        }
        ast::Value::Object(object) => {
            for member in &object.properties {
                let (key, position) =
                    (member.name.as_str(), Some(cursor.advance_to(member.start())));
                let inner = Places { position, ..jsonc_places(&member.value, cursor)? };
                if places.members.insert(key.into(), inner).is_some() {
                    return Err((position, format!("the key {key:?} is repeated; keep one")));
                }
            }
        }
        _ => {}
    }
    Ok(places)
}

/// Turns rising byte offsets into positions in one pass over the text.
struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    position: Position,
}

impl Cursor<'_> {
    fn advance_to(&mut self, offset: usize) -> Position {
        for char in self.text.get(self.offset..offset).unwrap_or_default().chars() {
            let (line, column) = self.position;
            self.position = if char == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
        self.offset = offset;
        self.position
    }
}

fn parse_yaml(text: &str) -> Result<Option<(Value, Places)>, Fault> {
    let documents = MarkedYaml::load_from_str(text).map_err(|error| {
        let (line, column) = yaml_position(error.marker());
        let written = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let needs_quotes = written.contains("when:") || error.info().contains("anchor or alias");
        let fix = if needs_quotes { "; in YAML a `when` or a `*` goes in quotes" } else { "" };
        (Some((line, column)), format!("not valid YAML: {}{fix}", error.info()))
    })?;
    let mut filled =
        documents.iter().filter(|root| !root.data.is_null() && !root.data.is_badvalue());
    match (filled.next(), filled.next()) {
        (_, Some(second)) => {
            Err(yaml_fault(second, "a second YAML document starts here; keep one"))
        }
        (root, None) => root.map(from_yaml).transpose(),
    }
}

fn yaml_position(marker: &saphyr::Marker) -> Position {
    (marker.line(), marker.col() + 1)
}

fn yaml_fault(node: &MarkedYaml, message: &str) -> Fault {
    (Some(yaml_position(&node.span.start)), message.into())
}

fn from_yaml(node: &MarkedYaml) -> Result<(Value, Places), Fault> {
    let mut places = Places::at(yaml_position(&node.span.start));
    let value = match &node.data {
        YamlData::Value(Scalar::Null) => Value::Null,
        YamlData::Value(Scalar::Boolean(flag)) => Value::from(*flag),
        YamlData::Value(Scalar::Integer(number)) => Value::from(*number),
        YamlData::Value(Scalar::FloatingPoint(number)) if number.is_finite() => number.0.into(),
        YamlData::Value(Scalar::String(text)) => text.as_ref().into(),
        YamlData::Sequence(items) => {
            let values: Vec<Value>;
            (values, places.items) = items.iter().map(from_yaml).collect::<Result<_, _>>()?;
            values.into()
        }
        YamlData::Mapping(mapping) => {
            let mut members = Map::new();
            for (key, value) in mapping {
                add_yaml_member(key, value, &mut members, &mut places)?;
            }
            members.into()
        }
        // An unquoted `when: !event.payload.ok` is a tag to YAML; reading past it would drop the test.
        YamlData::Tagged(..) => {
            return Err(yaml_fault(
                node,
                "YAML reads a leading `!` as a tag; put the value in quotes",
            ));
        }
        _ => return Err(yaml_fault(node, "this value has no JSON form; put it in quotes")),
    };
    Ok((value, places))
}

fn add_yaml_member(
    key: &MarkedYaml,
    value: &MarkedYaml,
    members: &mut Map<String, Value>,
    places: &mut Places,
) -> Result<(), Fault> {
    let (name, Places { position, .. }) = from_yaml(key)?;
    let name = name.as_str().map_or_else(|| name.to_string(), str::to_owned);
    match (name.as_str(), &value.data) {
        ("<<", YamlData::Sequence(defaults)) => {
            defaults.iter().try_for_each(|value| add_yaml_member(key, value, members, places))?;
        }
        ("<<", YamlData::Mapping(_)) => {
            if let (Value::Object(defaults), inherited) = from_yaml(value)? {
                defaults
                    .into_iter()
                    .for_each(|(name, value)| _ = members.entry(name).or_insert(value));
                for (name, inner) in inherited.members {
                    places.members.entry(name).or_insert(inner);
                }
            }
        }
        _ => {
            let (value, inner) = from_yaml(value)?;
            places.members.insert(name.clone(), Places { position, ..inner });
            members.insert(name, value);
        }
    }
    Ok(())
}
