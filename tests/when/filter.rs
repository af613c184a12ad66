use umbilical::filter::{Filter, Throw, When, WhenSet};

use crate::support::{compile, event};

#[test]
fn the_default_filter_passes_everything() {
    assert_eq!(Filter::default().test(&event("{}")), Ok(true));
}

#[test]
fn the_expression_runs_only_on_matching_types() {
    let filter = |pattern: &str| {
        Filter::new(vec![pattern.parse().unwrap()], Some(compile("event.payload.a.b")))
    };
    assert_eq!(filter("tool.*").test(&event("{}")), Ok(false));
    assert!(filter("custom.*").test(&event("{}")).is_err());
}

#[test]
fn filters_cross_threads() {
    fn crosses<T: Send + Sync + 'static>() {}
    crosses::<(Filter, When, WhenSet, Throw)>();
}
