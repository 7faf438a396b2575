//! This node's counters, for Prometheus. Each part registers its own. No label may hold a name that a user chose.

use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::exponential_buckets;
use prometheus_client::registry::{Metric, Registry};

pub use prometheus_client::metrics::counter::Counter;
pub use prometheus_client::metrics::gauge::Gauge;
pub use prometheus_client::metrics::histogram::Histogram;

#[derive(Clone)]
pub struct Metrics(Arc<Mutex<Registry>>);

/// A counter for each value of one label.
#[derive(Clone)]
pub struct Counters {
    label: &'static str,
    family: Family<[(&'static str, String); 1], Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Registry::with_prefix("murre"))))
    }
}

impl Metrics {
    pub fn counter(&self, name: &str, help: &str) -> Counter {
        self.register(name, help, Counter::default())
    }

    pub fn counters(&self, name: &str, label: &'static str, help: &str) -> Counters {
        Counters { label, family: self.register(name, help, Family::default()) }
    }

    pub fn gauge(&self, name: &str, help: &str) -> Gauge {
        self.register(name, help, Gauge::default())
    }

    /// Of durations, in buckets from a millisecond to four minutes.
    pub fn seconds(&self, name: &str, help: &str) -> Histogram {
        self.register(&format!("{name}_seconds"), help, Histogram::new(exponential_buckets(0.001, 4.0, 10)))
    }

    /// In the text format of OpenMetrics.
    pub fn text(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.0.lock());
        text
    }

    fn register<M: Metric + Clone>(&self, name: &str, help: &str, metric: M) -> M {
        self.0.lock().register(name, help, metric.clone());
        metric
    }
}

impl Counters {
    pub fn add(&self, value: impl ToString, count: u64) {
        self.family.get_or_create(&[(self.label, value.to_string())]).inc_by(count);
    }
}
