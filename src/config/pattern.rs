use std::collections::BTreeSet;

use super::field::{Field, Result};
use crate::filter::TypePattern;
use crate::taxonomy::{self, nearest_name};

/// What to tell the user if `pattern` selects no known type and nothing in `custom.`.
///
/// ```
/// let warning = umbilical::config::unknown_type_warning(&"tools.*".parse()?);
/// assert!(warning.unwrap().ends_with("did you mean `tool.*`?"));
/// # Ok::<(), umbilical::filter::PatternError>(())
/// ```
pub fn unknown_type_warning(pattern: &TypePattern) -> Option<String> {
    let written = pattern.as_str();
    if taxonomy::is_known(written) || taxonomy::types().any(|info| pattern.matches(info.name)) {
        return None;
    }
    let names = taxonomy::types().map(|info| info.name).chain(["custom."]);
    let namespaces: BTreeSet<_> =
        names.flat_map(|name| name.match_indices('.').map(|(dot, _)| &name[..dot])).collect();
    let nearest = match written.strip_suffix(".*") {
        Some(namespace) => nearest_name(namespace, namespaces).map(|name| format!("{name}.*")),
        None if namespaces.contains(written) => Some(format!("{written}.*")),
        None => taxonomy::nearest(written).map(str::to_owned),
    };
    Some(match nearest {
        Some(nearest) => {
            format!("no known event type matches `{written}`; did you mean `{nearest}`?")
        }
        None => format!("no known event type matches `{written}`; `umbilical types` lists them"),
    })
}

pub(super) fn read_pattern(item: &Field) -> Result<TypePattern> {
    let pattern = item.text()?.parse().map_err(|error| item.error(error))?;
    item.warn_if(|| unknown_type_warning(&pattern));
    Ok(pattern)
}
