use proptest::prelude::*;
use umbilical::config::AgentConfig;
use umbilical::{Agent, Hub, ReplayEvent, ReplayPage};

use crate::support::*;

fn agent_with_window(hub: &Hub, max_events: usize) -> Agent {
    let log = serde_json::json!({"umbilical": {"stream_deltas": true, "log": {"enabled": true, "max_events": max_events, "exclude_types": ["mcp.*"]}}});
    hub.load(AgentConfig::from_json("a", &log.to_string()).unwrap()).unwrap()
}

fn seqs(page: &ReplayPage) -> Vec<u64> {
    page.events.iter().map(ReplayEvent::seq).collect()
}

#[test]
fn there_is_no_window_by_default() {
    let (_hub, agent) = hub_with_agent();
    agent.flush().unwrap();
    let page = agent.replay(Some(1), 10);
    assert_eq!(
        (page.events.len(), page.last_seq, page.log_enabled, page.gap),
        (0, None, false, false)
    );
}

#[test]
fn the_limit_is_clamped_and_an_empty_page_echoes_the_cursor() {
    let hub = Hub::new();
    let agent = agent_with_window(&hub, 5000);
    publish_numbers(&agent, 0..2999);
    agent.flush().unwrap();
    assert_eq!(
        (agent.replay(None, 0).events.len(), agent.replay(None, 9999).events.len()),
        (1, 2000)
    );
    let page = agent.replay(Some(3000), 10);
    assert_eq!(
        (seqs(&page), page.last_seq, page.oldest_seq, page.gap),
        (vec![], Some(3000), Some(1), false)
    );
}

#[test]
fn a_restart_is_a_gap() {
    let hub = Hub::new();
    publish_numbers(&agent_with_window(&hub, 10), 0..3);
    hub.unload("a");
    let agent = agent_with_window(&hub, 10);
    agent.flush().unwrap();
    let gaps = [None, Some(4), Some(5), Some(6), Some(7)].map(|since| agent.replay(since, 10).gap);
    assert_eq!(gaps, [false, true, false, false, true]);
}

#[test]
fn a_large_payload_reads_as_a_preview_that_splits_nothing() {
    let hub = Hub::new();
    let agent = agent_with_window(&hub, 1000);
    let mut sent = vec![sized(4096), sized(4097)];
    for unit in ["é", "😀", "\\\\", "\\n", "\\ud83d\\ude80"] {
        for (shift, repeats) in (0..12).flat_map(|shift| [(shift, 2100), (shift, 20_000)]) {
            sent.push(format!(r#"{{"s":"{}{}"}}"#, "x".repeat(shift), unit.repeat(repeats)));
        }
    }
    sent.iter().for_each(|json| agent.publish("custom.x", json).unwrap());
    agent.flush().unwrap();
    let page = agent.replay(Some(1), 1000);
    assert_eq!(
        (page.events[0].envelope().payload.as_str(), page.events[0].preview()),
        (&*sent[0], None)
    );
    for (event, json) in page.events.iter().zip(&sent).skip(1) {
        let preview = event.preview().unwrap();
        assert!(json.starts_with(preview) && (3989..=4000).contains(&preview.len()));
        serde_json::from_str::<serde_json::Value>(&format!("{preview}\"}}")).unwrap();
        let payload: serde_json::Value =
            serde_json::from_str(event.envelope().payload.as_str()).unwrap();
        assert_eq!(payload, serde_json::json!({"_truncated": true, "preview": preview}));
    }
}

#[test]
fn the_window_lets_go_of_a_large_buffer() {
    let hub = Hub::builder().stream_bytes(0).build();
    let agent = agent_with_window(&hub, 10);
    let large = umbilical::Bytes::from(sized(1 << 20));
    agent.publish("custom.x", large.clone()).unwrap();
    agent.publish("custom.x", "{}").unwrap();
    agent.flush().unwrap();
    assert!(large.is_unique() && agent.replay(Some(1), 1).events[0].is_truncated());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn pages_and_gaps_match_a_plain_list(
        capacity in 1..200usize,
        limit in 1..100usize,
        batches in prop::collection::vec(prop::collection::vec(0..5usize, 1..150), 1..5),
    ) {
        let hub = Hub::new();
        let agent = agent_with_window(&hub, capacity);
        let (mut kept, mut seq) = (vec![1], 1);
        for kinds in batches {
            let mut batch = agent.batch();
            for kind in kinds {
                batch.push(["a", "b", "turn.delta", "mcp.log", "binding.flow_summary"][kind], "{}").unwrap();
                seq += 1;
                kept.extend((kind < 2).then_some(seq));
            }
            batch.publish().unwrap();
            agent.flush().unwrap();
        }
        let (evicted, window) = kept.split_at(kept.len().saturating_sub(capacity));
        for since in 0..=seq {
            let page = agent.replay(Some(since), limit);
            prop_assert_eq!(seqs(&page), window.iter().copied().filter(|&seq| seq > since).take(limit).collect::<Vec<_>>());
            prop_assert_eq!(page.gap, evicted.iter().any(|&seq| seq > since));
            prop_assert_eq!(page.oldest_seq, window.first().copied());
        }
    }
}
