//! The metrics whose values are computed at each scrape.

use std::{fmt, sync::Arc};

use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet},
    metrics::{MetricType, counter::ConstCounter, gauge::ConstGauge},
};

use super::requests::{RequestTotals, WorkerMetrics};
use crate::{clicks::TotalsBuffer, stats::ClickBuffer, telemetry::counters};

pub(super) struct NodeCollector {
    pub workers: Mutex<Vec<WorkerMetrics>>,
    pub totals_buffer: Arc<TotalsBuffer>,
    pub click_buffer: Arc<ClickBuffer>,
}

impl Collector for NodeCollector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let requests = RequestTotals::of(&self.workers.lock());
        encode_requests(&mut encoder, &requests)?;
        encode_cache_lookups(&mut encoder, requests.visits_from_memory)?;
        self.encode_click_buffers(&mut encoder)
    }
}

fn encode_requests(encoder: &mut DescriptorEncoder, requests: &RequestTotals) -> fmt::Result {
    let mut family =
        encoder.encode_descriptor("requests", "Answered requests.", None, MetricType::Counter)?;
    for (&(kind, status), &count) in &requests.count_by_kind_and_status {
        let labels = ([("kind", kind)], [("status", status)]);
        ConstCounter::new(count).encode(family.encode_family(&labels)?)?;
    }

    let help = "The time from a request's headers until the response headers are ready.";
    let mut family =
        encoder.encode_descriptor("request_duration_seconds", help, None, MetricType::Histogram)?;
    for (&kind, durations) in &requests.durations_by_kind {
        family.encode_family(&[("kind", kind)])?.encode_histogram::<NoLabelSet>(
            durations.total_seconds,
            durations.count(),
            &durations.buckets(),
            None,
        )?;
    }
    Ok(())
}

fn encode_cache_lookups(encoder: &mut DescriptorEncoder, visits_from_memory: u64) -> fmt::Result {
    let mut encode_by_cache = |name, help, counts: [(&str, u64); 2]| -> fmt::Result {
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
        for (cache, count) in counts {
            ConstCounter::new(count).encode(family.encode_family(&[("cache", cache)])?)?;
        }
        Ok(())
    };
    encode_by_cache(
        "cache_hits",
        "Look-ups of a link that a cache answered.",
        [
            ("memory", visits_from_memory + counters::MEMORY_HITS.get()),
            ("redis", counters::REDIS_CACHE_HITS.get()),
        ],
    )?;
    encode_by_cache(
        "cache_misses",
        "Look-ups of a link that a cache could not answer.",
        [("memory", counters::MEMORY_MISSES.get()), ("redis", counters::REDIS_CACHE_MISSES.get())],
    )
}

impl NodeCollector {
    fn encode_click_buffers(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let help = "Clicks that are not in their link's total yet.";
        let metric = encoder.encode_descriptor("clicks_waiting", help, None, MetricType::Gauge)?;
        ConstGauge::new(self.totals_buffer.unwritten_clicks()).encode(metric)?;

        let help = "Clicks that are missing from the stats.";
        let metric = encoder.encode_descriptor("click_details_given_up", help, None, MetricType::Counter)?;
        ConstCounter::new(self.click_buffer.dropped()).encode(metric)
    }
}

/// `Collector` requires `Debug`, which the buffers do not implement.
impl fmt::Debug for NodeCollector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NodeCollector").finish_non_exhaustive()
    }
}
