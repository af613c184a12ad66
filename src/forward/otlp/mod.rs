//! `builtin:otlp`: turns as OpenTelemetry traces, over OTLP/HTTP.

mod span;
mod tracer;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message;
use serde_json::Value;

use self::tracer::Tracer;
use super::http::{Clients, Endpoint};
use super::options::Options;
use crate::agent::TapSite;
use crate::tap::{Deferred, Delivery, Handler, Sent, Setback};

const BATCH_EVENTS: usize = 2048;
/// A request takes no more events once its spans have this size.
const BATCH_BYTES: usize = 1 << 20;
const CHORE_TRIES: u32 = 3;

pub(super) struct Exporter {
    endpoint: Endpoint,
    retry_for: Duration,
    resource: Resource,
    tracer: Tracer,
    /// The position of the first event that the tracer has not seen. A retry offers events again.
    traced: u64,
    /// Spans, each with the position of the event that ended it, until that event is settled.
    ended: VecDeque<(u64, Span)>,
}

impl Exporter {
    pub fn new(site: &TapSite, clients: &Clients) -> Result<Self, String> {
        let mut options = Options::of(site)?;
        let example = "http://localhost:4318";
        let mut endpoint = Endpoint::new(&mut options, example, "application/x-protobuf", clients)?;
        if endpoint.url.path() == "/" {
            endpoint.url.set_path("/v1/traces");
        }
        let service = options.text("service_name")?.unwrap_or_else(|| site.config.name.clone());
        let has_content = options.get("include_content", "true or false", Value::as_bool)?;
        let timeout = options.millis("span_timeout_ms", 1, 30 * 60 * 1000)?;
        let retry_for = options.retry_for()?;
        options.finish();
        Ok(Self {
            endpoint,
            retry_for,
            resource: Resource {
                attributes: vec![span::attribute("service.name", span::text(service))],
                ..Default::default()
            },
            tracer: Tracer::new(site.config, has_content.unwrap_or(false), timeout),
            traced: 0,
            ended: VecDeque::new(),
        })
    }

    fn encode(&self, spans: Vec<Span>) -> Bytes {
        let scope = InstrumentationScope {
            name: "umbilical".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            ..Default::default()
        };
        let resource_spans = vec![ResourceSpans {
            resource: Some(self.resource.clone()),
            scope_spans: vec![ScopeSpans { scope: Some(scope), spans, ..Default::default() }],
            ..Default::default()
        }];
        ExportTraceServiceRequest { resource_spans }.encode_to_vec().into()
    }

    fn post(
        &self,
        body: Bytes,
        events: usize,
    ) -> impl Future<Output = Result<(), Setback>> + use<> {
        let posting = self.endpoint.post(body, events);
        async move {
            let answer = ExportTraceServiceResponse::decode(&*posting.await?).unwrap_or_default();
            // The protocol forbids sending them again.
            if let Some(rejected @ 1..) = answer.partial_success.map(|it| it.rejected_spans) {
                tracing::warn!("the OTLP receiver took a request but rejected {rejected} span(s)");
            }
            Ok(())
        }
    }
}

impl Handler for Exporter {
    fn handle(&mut self, delivery: &mut Delivery) {
        let (first, now) = (delivery.position(), Instant::now());
        self.ended.retain(|(position, _)| *position >= first);
        let (mut spans, mut bytes, mut events) = (Vec::new(), 0, 0);
        for (position, event) in (first..).zip(delivery.envelopes()) {
            if position >= self.traced {
                self.traced = position + 1;
                self.tracer
                    .observe(&event, now, &mut |span| self.ended.push_back((position, span)));
            }
            while let Some((_, span)) = self.ended.get(spans.len()).filter(|it| it.0 == position) {
                bytes += span.encoded_len();
                spans.push(span.clone());
            }
            events += 1;
            if events == delivery.limit.min(BATCH_EVENTS) || bytes >= BATCH_BYTES {
                break;
            }
        }
        if spans.is_empty() {
            return delivery.settle(events, Ok(()));
        }
        let posting = self.post(self.encode(spans), events);
        delivery.defer(async move { Sent::all_or_none(events, posting.await.err()) });
    }

    fn emits(&self) -> bool {
        false
    }

    fn retries_for(&self) -> Option<Duration> {
        Some(self.retry_for)
    }

    fn next_chore(&self) -> Option<Duration> {
        let forgetting = (!self.ended.is_empty()).then_some(Duration::from_secs(1));
        self.tracer.next_expiry().into_iter().chain(forgetting).min()
    }

    /// Sends the spans that nothing has closed.
    fn chore(&mut self, is_last: bool) -> Option<Deferred<Result<(), String>>> {
        self.ended = VecDeque::new();
        let mut spans = Vec::new();
        self.tracer.expire((!is_last).then(Instant::now), &mut |span| spans.push(span));
        let count = Some(spans.len()).filter(|count| *count > 0)?;
        let body = self.encode(spans);
        let tries: Vec<_> = (0..CHORE_TRIES).map(|_| self.post(body.clone(), 0)).collect();
        Some(Box::pin(async move {
            let mut error = String::new();
            for (earlier, posting) in (0..).zip(tries) {
                futures_timer::Delay::new(Duration::from_millis(250) * earlier).await;
                let Err(setback) = posting.await else { return Ok(()) };
                error = setback.error;
            }
            Err(format!("has lost {count} span(s) that no event closed: {error}"))
        }))
    }
}
