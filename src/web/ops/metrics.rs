//! `/metrics`, in Prometheus's text format. No label comes from a request, so their number is fixed.

use std::{collections::BTreeMap, fmt::Display, sync::Arc, time::Duration};

use actix_web::{
    HttpRequest, HttpResponse,
    dev::ServiceResponse,
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    web::Data,
};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::{
    error::Error,
    model::{Code, Site},
    telemetry::counters,
    web::{State, api::Answer, http::client},
};

/// The upper bounds of the latency buckets, in seconds.
const BOUNDS: [f64; 12] = [0.0001, 0.0005, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// A visit that was answered before routing.
    Warm,
    Visit,
    /// Put in the extensions of a request that goes to an origin.
    Proxy,
    Api,
    Page,
    Operator,
}

impl Kind {
    pub fn of(response: &ServiceResponse, state: &State) -> Self {
        let request = response.request();
        let head = response.request().head();
        let first_segment = client::path(head).split('/').next().unwrap_or("");
        match (state.directory.site(client::host(head)), first_segment) {
            (Site::Tenant(_), _) => {
                actix_web::HttpMessage::extensions(request).get().copied().unwrap_or(Self::Visit)
            }
            (_, "healthz" | "readyz" | "metrics") => Self::Operator,
            (Site::Api, _) | (_, "v1" | "shorten") => Self::Api,
            (Site::Root | Site::Alias, _) if !Code::is_product_path(client::path(head)) => Self::Visit,
            _ => Self::Page,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Warm | Self::Visit => "visit",
            Self::Proxy => "proxy",
            Self::Api => "api",
            Self::Page => "page",
            Self::Operator => "operator",
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Timings {
    /// Each counts its own span. The last is past all bounds.
    buckets: [u64; BOUNDS.len() + 1],
    seconds: f64,
}

impl Timings {
    fn add(&mut self, other: &Self) {
        self.buckets.iter_mut().zip(other.buckets).for_each(|(sum, more)| *sum += more);
        self.seconds += other.seconds;
    }

    fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }
}

/// One worker's requests, by kind and status. Only a scrape ever meets its lock.
#[derive(Clone, Default)]
pub(crate) struct WorkerMetrics(Arc<Mutex<BTreeMap<(Kind, u16), Timings>>>);

impl WorkerMetrics {
    pub fn count(&self, kind: Kind, status: u16, time: Duration) {
        let mut requests = self.0.lock();
        let seconds = time.as_secs_f64();
        let timings = requests.entry((kind, status)).or_default();
        timings.buckets[BOUNDS.iter().take_while(|bound| **bound < seconds).count()] += 1;
        timings.seconds += seconds;
    }
}

/// There with `METRICS_TOKEN`.
pub(crate) struct Metrics {
    token: String,
    workers: Mutex<Vec<WorkerMetrics>>,
}

impl Metrics {
    pub fn new(token: String) -> Self {
        Self { token, workers: Mutex::default() }
    }

    pub fn add_worker(&self) -> WorkerMetrics {
        let worker = WorkerMetrics::default();
        self.workers.lock().push(worker.clone());
        worker
    }

    fn text(&self, state: &State) -> String {
        let mut by_status = BTreeMap::<_, u64>::new();
        let mut by_kind = BTreeMap::<_, Timings>::new();
        let mut warm = 0;
        for worker in self.workers.lock().iter() {
            for ((kind, status), timings) in worker.0.lock().iter() {
                *by_status.entry((kind.name(), *status)).or_default() += timings.count();
                by_kind.entry(kind.name()).or_default().add(timings);
                warm += if *kind == Kind::Warm { timings.count() } else { 0 };
            }
        }
        let mut page = Page::default();
        page.family("requests_total", "counter", "Answered requests.");
        for ((kind, status), count) in by_status {
            page.sample(format_args!(r#"{{kind="{kind}",status="{status}"}}"#), count);
        }
        page.family("request_duration_seconds", "histogram", "From a request's head to that of its answer.");
        for (kind, timings) in by_kind {
            let bounds = BOUNDS.iter().map(f64::to_string).chain(["+Inf".to_owned()]);
            let mut so_far = 0;
            for (bound, count) in bounds.zip(timings.buckets) {
                so_far += count;
                page.sample(format_args!(r#"_bucket{{kind="{kind}",le="{bound}"}}"#), so_far);
            }
            page.sample(format_args!(r#"_sum{{kind="{kind}"}}"#), timings.seconds);
            page.sample(format_args!(r#"_count{{kind="{kind}"}}"#), so_far);
        }
        page.family("cache_hits_total", "counter", "Look-ups of a link that a cache answered.");
        page.sample(r#"{cache="memory"}"#, warm + counters::MEMORY_HITS.get());
        page.sample(r#"{cache="redis"}"#, counters::REDIS_CACHE_HITS.get());
        page.family("cache_misses_total", "counter", "Look-ups of a link that a cache passed on.");
        page.sample(r#"{cache="memory"}"#, counters::MEMORY_MISSES.get());
        page.sample(r#"{cache="redis"}"#, counters::REDIS_CACHE_MISSES.get());
        for (name, kind, help, value) in [
            (
                "cache_errors_total",
                "counter",
                "Failed calls to the Redis cache.",
                counters::REDIS_CACHE_ERRORS.get(),
            ),
            (
                "store_errors_total",
                "counter",
                "Requests and background jobs that the store failed.",
                counters::STORE_ERRORS.get(),
            ),
            (
                "clicks_waiting",
                "gauge",
                "Clicks that are not in their link's total yet.",
                state.totals_buffer.waiting(),
            ),
            (
                "clicks_given_up_total",
                "counter",
                "Clicks that were not counted at all.",
                counters::CLICKS_DROPPED.get(),
            ),
            (
                "click_details_given_up_total",
                "counter",
                "Clicks that are missing from the stats.",
                state.click_buffer.dropped(),
            ),
        ] {
            page.family(name, kind, help);
            page.sample("", value);
        }
        page.text
    }
}

#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.text += &format!("# HELP waypost_{name} {help}\n# TYPE waypost_{name} {kind}\n");
        self.family = name;
    }

    fn sample(&mut self, suffix: impl Display, value: impl Display) {
        self.text += &format!("waypost_{}{suffix} {value}\n", self.family);
    }
}

/// Metrics for Prometheus
///
/// Send `Authorization: Bearer $METRICS_TOKEN`.
#[utoipa::path(get, path = "/metrics", tag = "Operator", responses(
    (status = 200, body = String, content_type = "text/plain", description = "This node's, since its start"),
    (status = 401, description = "The token is wrong"),
    (status = 404, description = "`METRICS_TOKEN` is not set"),
))]
pub(crate) async fn show_metrics(request: HttpRequest, state: Data<State>) -> Answer {
    let metrics = state.metrics.as_ref().ok_or(Error::NoSuchRoute)?;
    // By their hashes, so that the time taken tells nothing of the token.
    if client::bearer(&request).map(Sha256::digest) != Some(Sha256::digest(&metrics.token)) {
        return Err(Error::Unauthorized.into());
    }
    Ok(HttpResponse::Ok()
        .insert_header((CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8"))
        .insert_header((CACHE_CONTROL, "no-store"))
        .body(metrics.text(&state)))
}
