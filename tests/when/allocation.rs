use umbilical::filter::WhenSet;

use crate::support::{compile, events};

#[test]
fn the_common_shapes_allocate_nothing() {
    let members = [
        "event.payload.sql.includes('local_orders')",
        "event.payload.input.path === 'notes/café.md'",
        "['fs_read', 'fs_write'].includes(event.payload.name) && event.turn_id != null",
        "event.payload.duration_ms > 5 * 1000 || event.payload.cost_usd >= 0.1",
        "event.payload.input_tokens + event.payload.output_tokens > 100_000",
        "!event.event_type.startsWith('lambda.') && event.payload.input.url.endsWith('=2')",
        "/^error: \\d+/i.test(event.payload.result?.content)",
        "event.payload.result.content.length > 4096",
    ]
    .map(compile);
    let (events, mut set) = (events(), WhenSet::new(&members));
    let mut run_all = || {
        let mut matches = 0;
        for event in &events {
            matches += members.iter().filter(|when| when.test(event) == Ok(true)).count();
            set.evaluate(event, |_, outcome| matches += usize::from(outcome.is_ok()));
        }
        assert!(matches > 0);
    };
    run_all();
    assert_eq!(allocation_counter::measure(run_all).count_total, 0);
}
