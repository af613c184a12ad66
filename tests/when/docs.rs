use crate::support::compile;

#[test]
fn the_manuals_filters_compile() {
    let blocks = include_str!("../../docs/when.md").split("```js").skip(1);
    let lines = blocks.flat_map(|block| block.split("```").next().unwrap().lines());
    let filters = lines.filter(|line| !line.trim().is_empty() && !line.starts_with("//"));
    assert!(filters.map(compile).count() > 10);
}
