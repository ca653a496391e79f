//! What a toolfare run leaves: records, sums, histograms, and the files that hold them.
//!
//! A run fills in one [`ConversationRecord`] for each conversation. A [`VariantResult`] counts them into a
//! [`Distribution`] for each [`Metric`], and a [`RunResult`] holds the variants: it is the result file.
//!
//! This crate is shared by toolfare's own. Other programs read the result file, which is kept stable.

mod advice;
pub mod benchmark;
mod budget_curve;
pub mod calibration;
mod clients;
mod distribution;
pub mod gate;
pub mod inspection;
mod kept;
pub mod load;
mod metric;
pub mod plan;
mod published;
mod quota;
mod range;
mod record;
mod result;
mod sent;
pub mod server;
pub mod spending;
pub mod sweep;
mod thread;
mod totals;
pub mod trial;
mod variant;

pub use advice::{Advice, BrokenPrefix, Choice, Lever, LeverKind, LeverVerdict, MIX, Saving};
pub use budget_curve::{AtLimit, BudgetAdvice, BudgetCurve, Finishing};
pub use clients::{Requests, Stray, WallClock, Withdrawn};
pub use distribution::{Distribution, Unit};
pub use kept::{Keep, LeftOut};
pub use metric::{Dimension, Metric, PerConversation};
pub use published::{Published, Scope};
pub use quota::QuotaLimit;
pub use range::{Case, Range};
pub use record::*;
pub use result::{MadeWith, ReadError, RunKind, RunResult, ShardOf};
pub use sent::{FieldChange, Fields, Sent};
pub use thread::{AsBilled, ResultRecord, Section, SectionKind, ThreadRecord, TokenRates};
pub use toolfare_fixtures::Origin;
pub use toolfare_wire::{Effect, Field};
pub use totals::{Priced, Spend, Totals};
pub use variant::{Assumption, Outcomes, VariantResult, Wasted};
