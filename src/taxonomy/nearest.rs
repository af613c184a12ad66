//! Suggestions for misspelt names.

/// The candidate that takes the fewest edits to reach from `name`, ignoring ASCII case, unless
/// more than half of the longer name would have to change. The first wins a tie.
pub(crate) fn nearest_name<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let close_enough = |candidate: &'a str| {
        let allowed = name.len().max(candidate.len()) / 2;
        // Also keeps a huge name from costing more than a short one.
        if name.len().abs_diff(candidate.len()) > allowed {
            return None;
        }
        let edits =
            strsim::osa_distance(&name.to_ascii_lowercase(), &candidate.to_ascii_lowercase());
        (edits <= allowed).then_some((edits, candidate))
    };
    let nearest = candidates.into_iter().filter_map(close_enough).min_by_key(|(edits, _)| *edits);
    nearest.map(|(_, candidate)| candidate)
}
