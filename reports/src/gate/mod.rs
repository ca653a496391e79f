pub(crate) mod history;
pub(crate) mod render;
pub(crate) use crate::analysis::gate::*;
use crate::plot::{Axis, Quantity};
use crate::words::*;
pub use history::History;
pub(crate) use toolfare_results::gate::*;
pub trait MeasureWords16: Sized {
    fn axis(self) -> Axis;
}

impl MeasureWords16 for Measure {
    fn axis(self) -> Axis {
        match self {
            Self::Metric(metric) => Axis::of(metric),
            Self::CompletionRate | Self::CacheHitRate | Self::SteadyCacheHitRate => {
                Axis::new("share", Quantity::Share)
            }
            Self::Headroom => Axis::new("calls or turns", Quantity::Count),
            Self::OwnSeconds => Axis::new("seconds", Quantity::Number),
            Self::PeakMemoryBytes => Axis::new("bytes", Quantity::Count),
        }
    }
}
