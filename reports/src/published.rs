use crate::words::*;
use crate::*;
const METRICS: [Metric; 5] =
    [Metric::ToolCalls, Metric::RoundTrips, Metric::InputTokens, Metric::OutputTokens, Metric::Seconds];
pub trait PublishedWords3: Sized {
    fn figure(&self, metric: Metric) -> Option<f64>;
    fn ours(&self, variant: &VariantResult, metric: Metric) -> Option<f64>;
    fn label(&self, variant: &VariantResult) -> String;
    fn rows(result: &RunResult) -> impl Iterator<Item = (&VariantResult, &Published)>;
    fn metrics(result: &RunResult) -> Vec<Metric>;
}

impl PublishedWords3 for Published {
    fn figure(&self, metric: Metric) -> Option<f64> {
        let count = match metric {
            Metric::ToolCalls => self.tool_calls,
            Metric::RoundTrips => self.round_trips,
            Metric::InputTokens => self.input_tokens,
            Metric::OutputTokens => self.output_tokens,
            Metric::Seconds => return self.seconds,
            _ => None,
        };
        count.map(|count| count as f64)
    }

    /// Our figure of the same scope; `None` if the conversation did not run.
    fn ours(&self, variant: &VariantResult, metric: Metric) -> Option<f64> {
        let of_last_trip: Option<fn(&TripRecord) -> f64> = match (self.scope, metric) {
            (Scope::LastTrip, Metric::InputTokens) => Some(|trip| trip.tokens.input as f64),
            (Scope::LastTrip, Metric::OutputTokens) => Some(|trip| trip.tokens.output as f64),
            _ if self.conversation.is_none() => return variant.mean(metric),
            _ => None,
        };
        let values: Vec<f64> = (variant.records.iter())
            .filter(|record| self.conversation.as_ref().is_none_or(|name| *name == record.name))
            .filter_map(|record| {
                of_last_trip.map_or(metric.of(record), |tokens| record.trips.last().map(tokens))
            })
            .collect();
        (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
    }

    fn label(&self, variant: &VariantResult) -> String {
        match &self.conversation {
            Some(name) if variant.records.len() > 1 => format!("{} / {name}", variant.name),
            _ => variant.name.clone(),
        }
    }

    /// The published rows that hold a figure.
    fn rows(result: &RunResult) -> impl Iterator<Item = (&VariantResult, &Published)> {
        let rows = result
            .variants
            .iter()
            .flat_map(|variant| variant.published.iter().map(move |row| (variant, row)));
        rows.filter(|(_, row)| METRICS.iter().any(|&metric| row.figure(metric).is_some()))
    }

    /// The metrics that some row holds.
    fn metrics(result: &RunResult) -> Vec<Metric> {
        let held = |&metric: &Metric| Self::rows(result).any(|(_, row)| row.figure(metric).is_some());
        METRICS.into_iter().filter(held).collect()
    }
}
