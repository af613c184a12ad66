//! `GET /metrics`: the [`Status`] in Prometheus's text format.

use std::fmt;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, prometheus_text};
use prometheus_client::metrics::TypedMetric;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use super::status::Status;
use super::{Daemon, off_the_workers};
use crate::tap::TapCounters;

type Labels<'a> = Vec<(&'static str, &'a str)>;

/// Every counter, for Prometheus
#[utoipa::path(get, path = "/metrics", responses(
    (status = 200, description = "Text format 0.0.4", body = String, content_type = "text/plain"),
))]
pub(super) async fn metrics(State(daemon): State<Arc<Daemon>>) -> impl IntoResponse {
    let text = off_the_workers(move || render(&daemon)).await;
    ([(header::CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text)
}

pub(super) fn render(daemon: &Daemon) -> String {
    let (mut registry, mut text) = (Registry::with_prefix("umbilical"), String::new());
    registry.register_collector(Box::new(Status::of(daemon)));
    prometheus_text::encode(&mut text, &registry).expect("a string takes any text");
    text
}

impl Collector for Status {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let mut out = Families(encoder);
        self.encode_daemon(&mut out)?;
        self.encode_agents(&mut out)?;
        self.encode_taps(&mut out)
    }
}

impl Status {
    fn encode_daemon(&self, out: &mut Families) -> fmt::Result {
        out.write("agents", "Loaded agents.", [(vec![], ConstGauge::new(self.agents.len()))])?;
        out.write("stream_readers", "Open streams.", [(vec![], ConstGauge::new(self.readers))])?;
        let help = "Events on the stream: the agents', the daemon's and a followed fleet's.";
        out.write("stream_events", help, [(vec![], ConstCounter::new(self.events))])
    }

    fn encode_agents(&self, out: &mut Families) -> fmt::Result {
        let by_type = self.agents.iter().flat_map(|agent| {
            agent.types.iter().map(|(name, count)| {
                (vec![("agent", agent.id()), ("type", name)], ConstCounter::new(*count))
            })
        });
        out.write("events", "Events published, by type.", by_type)?;
        let dropped = self.agents.iter().map(|agent| {
            (vec![("agent", agent.id())], ConstCounter::new(agent.figures.counters.dropped))
        });
        out.write("events_dropped", "Events given up on at the agent's byte cap.", dropped)
    }

    fn encode_taps(&self, out: &mut Families) -> fmt::Result {
        let matched = self.per_tap(|tap| ConstCounter::new(tap.matched));
        out.write("tap_matched", "Events that passed a tap's filter.", matched)?;
        let outcomes = self.split_per_tap("outcome", |tap| {
            [
                ("delivered", ConstCounter::new(tap.delivered)),
                ("failed", ConstCounter::new(tap.failed)),
                ("rate_limited", ConstCounter::new(tap.rate_limited)),
                ("overflowed", ConstCounter::new(tap.overflowed)),
                ("loop_cut", ConstCounter::new(tap.loop_cut)),
            ]
        });
        out.write("tap_events", "What became of a tap's matches.", outcomes)?;
        let queued = self.per_tap(|tap| ConstGauge::new(tap.queued));
        out.write("tap_queued", "Matches that are waiting or being handled.", queued)?;
        let throws = self.per_tap(|tap| ConstCounter::new(tap.when_errors));
        out.write("tap_when_errors", "Events on which a tap's `when` threw.", throws)?;
        let latency = self.split_per_tap("percentile", |TapCounters { latency, .. }| {
            let seconds = |micros| ConstGauge::new(micros as f64 / 1e6);
            [
                ("50", seconds(latency.p50_us)),
                ("90", seconds(latency.p90_us)),
                ("99", seconds(latency.p99_us)),
                ("100", seconds(latency.max_us)),
            ]
        });
        out.write("tap_latency_seconds", "From publish to delivery, over a tap's life.", latency)
    }

    fn per_tap<T>(
        &self,
        figure: impl Fn(&TapCounters) -> T + Copy,
    ) -> impl Iterator<Item = (Labels<'_>, T)> {
        self.agents.iter().flat_map(move |agent| {
            let taps = agent.figures.taps.iter();
            taps.map(move |tap| (vec![("agent", agent.id()), ("tap", &tap.name)], figure(tap)))
        })
    }

    /// Several figures for each tap, told apart by one more label.
    fn split_per_tap<T, const N: usize>(
        &self,
        label: &'static str,
        figures: impl Fn(&TapCounters) -> [(&'static str, T); N] + Copy,
    ) -> impl Iterator<Item = (Labels<'_>, T)> {
        self.per_tap(figures).flat_map(move |(labels, figures)| {
            figures.map(|(value, figure)| ([&labels[..], &[(label, value)]].concat(), figure))
        })
    }
}

struct Families<'a>(DescriptorEncoder<'a>);

impl Families<'_> {
    fn write<'a, M: EncodeMetric + TypedMetric>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels<'a>, M)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, M::TYPE)?;
        series
            .into_iter()
            .try_for_each(|(labels, metric)| metric.encode(family.encode_family(&labels)?))
    }
}
