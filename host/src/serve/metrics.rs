//! What Prometheus reads.

use anyhow::Result;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

pub struct Metrics {
    pub responses: Family<[(&'static str, u16); 1], Counter>,
    pub search_seconds: Histogram,
    pub batch_queries: Histogram,
    pub reloads: Counter,
    pub failed_reloads: Counter,
}

/// What is read at the moment of a scrape.
pub struct Readings {
    pub queued: usize,
    pub documents: usize,
    pub stale: bool,
}

impl Metrics {
    pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

    pub fn new() -> Self {
        Self {
            responses: Family::default(),
            search_seconds: Histogram::new(exponential_buckets(0.001, 2.0, 15)),
            batch_queries: Histogram::new(exponential_buckets(1.0, 2.0, 7)),
            reloads: Counter::default(),
            failed_reloads: Counter::default(),
        }
    }

    pub fn text(&self, now: &Readings) -> Result<String> {
        let (mut registry, gauge) = (Registry::default(), |value: usize| ConstGauge::new(value as i64));
        registry.register("gr_responses", "Replies, by HTTP status", self.responses.clone());
        registry.register("gr_search_seconds", "From joining the queue to the answer", self.search_seconds.clone());
        registry.register("gr_batch_queries", "Queries that were searched together", self.batch_queries.clone());
        registry.register("gr_queued_queries", "Queries waiting for their turn", gauge(now.queued));
        registry.register("gr_documents", "Documents in the retriever being served", gauge(now.documents));
        registry.register("gr_stale", "1 while the folder holds another version", gauge(now.stale.into()));
        registry.register("gr_reloads", "Changed retrievers that were picked up", self.reloads.clone());
        registry.register("gr_failed_reloads", "Tries to open a changed one that failed", self.failed_reloads.clone());
        if let Some(bytes) = resident_bytes() {
            registry.register("process_resident_memory_bytes", "Memory in use", gauge(bytes as usize));
        }
        let mut text = String::new();
        encode(&mut text, &registry)?;
        Ok(text)
    }
}

fn resident_bytes() -> Option<u64> {
    let (mut system, own) = (System::new(), sysinfo::get_current_pid().ok()?);
    let memory = ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, memory);
    Some(system.process(own)?.memory())
}
