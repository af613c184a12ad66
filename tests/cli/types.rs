use super::*;

#[test]
fn the_list_has_a_line_for_every_type_of_the_registry() {
    let output = umbilical(&["types"], "");
    let listed = output
        .expect(0, &[])
        .lines()
        .map(|line| line.split_whitespace().take(2).collect::<Vec<_>>().join(" "));
    assert!(
        listed
            .eq(umbilical::taxonomy::types()
                .map(|info| format!("{} {}", info.name, info.stability)))
    );
}

#[test]
fn a_namespace_is_listed_and_a_type_is_described() {
    let tools = umbilical(&["types", "tool.*"], "").stdout;
    assert!(tools.lines().all(|line| line.starts_with("tool.")) && tools.contains("id?, input}"));
    let write = umbilical(&["types", "db.write"], "").stdout;
    assert!(write.starts_with("db.write (stable)") && write.contains("changes: number"));
    assert!(umbilical(&["types", "custom.mine"], "").expect(0, &[]).contains("is open"));
}

#[test]
fn an_unknown_type_gets_the_nearest_name() {
    assert_eq!(umbilical(&["types", "tool.complete"], "").expect(2, &["`tool.completed`"]), "");
    umbilical(&["types", "tool"], "").expect(2, &["`tool.*`"]);
}
