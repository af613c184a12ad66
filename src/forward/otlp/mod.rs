//! `builtin:otlp`: turns as OpenTelemetry traces, over OTLP/HTTP.

mod observed;
mod span;
mod tracer;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message;
use reqwest::StatusCode;
use serde_json::Value;

use self::tracer::Tracer;
use super::http::{Clients, Endpoint, Untaken};
use super::options::Options;
use crate::agent::TapSite;
use crate::sync::lock;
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
    refusal: Arc<Mutex<Option<Refusal>>>,
}

/// The latest request that the receiver refused for good.
#[derive(Clone)]
struct Refusal {
    /// The position after its last event.
    end: u64,
    error: String,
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
            refusal: Arc::default(),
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

    fn post(&self, body: Bytes) -> impl Future<Output = Result<(), Untaken>> + use<> {
        let posting = self.endpoint.post(body);
        async move {
            let answer = ExportTraceServiceResponse::decode(&*posting.await?).unwrap_or_default();
            // The protocol forbids sending them again.
            if let Some(rejected @ 1..) = answer.partial_success.map(|it| it.rejected_spans) {
                tracing::warn!("the OTLP receiver took a request but rejected {rejected} span(s)");
            }
            Ok(())
        }
    }

    /// What becomes of the events from `first` on, if they were in a request that is not to be
    /// sent again. Those that ended a span fail, one by one.
    fn after_refusal(&self, first: u64) -> Option<Sent> {
        let Refusal { end, error } = lock(&self.refusal).clone().filter(|it| it.end > first)?;
        let failing = self.ended.front().map(|(position, _)| *position).filter(|it| *it < end);
        Some(match failing.unwrap_or(end) - first {
            0 => Sent { delivered: 0, setback: Some(Setback::refused(1, error)) },
            spanless => Sent { delivered: spanless as usize, setback: None },
        })
    }
}

/// The protocol allows another try after these four errors only.
fn is_final(untaken: &Untaken) -> bool {
    matches!(untaken.status.map(u16::from), Some(code @ 400..) if !matches!(code, 429 | 502..=504))
}

impl Handler for Exporter {
    fn handle(&mut self, delivery: &mut Delivery) {
        let (first, now) = (delivery.position(), Instant::now());
        self.ended.drain(..self.ended.partition_point(|(position, _)| *position < first));
        if let Some(sent) = self.after_refusal(first) {
            return delivery.defer(std::future::ready(sent));
        }
        let (mut spans, mut bytes, mut events) = (Vec::new(), 0, 0);
        for (position, event) in (first..).zip(delivery.envelopes()) {
            if position >= self.traced {
                self.traced = position + 1;
                self.tracer.observe(event, now, &mut |span| self.ended.push_back((position, span)));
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
        let (posting, refusal) = (self.post(self.encode(spans)), self.refusal.clone());
        delivery.defer(async move {
            let setback = match posting.await {
                Ok(()) => return Sent::all_or_none(events, None),
                // Smaller requests are new ones.
                Err(it) if it.status == Some(StatusCode::PAYLOAD_TOO_LARGE) => {
                    Some(Setback::refused(events, it.error))
                }
                Err(it) if is_final(&it) => {
                    *lock(&refusal) = Some(Refusal { end: first + events as u64, error: it.error });
                    None
                }
                Err(it) => Some(it.unavailable()),
            };
            Sent { delivered: 0, setback }
        });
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
        let tries: Vec<_> = (0..CHORE_TRIES).map(|_| self.post(body.clone())).collect();
        Some(Box::pin(async move {
            let mut error = String::new();
            for (earlier, posting) in (0..).zip(tries) {
                futures_timer::Delay::new(Duration::from_millis(250) * earlier).await;
                let Err(untaken) = posting.await else { return Ok(()) };
                error.clone_from(&untaken.error);
                if is_final(&untaken) {
                    break;
                }
            }
            Err(format!("has lost {count} span(s) that no event closed: {error}"))
        }))
    }
}
