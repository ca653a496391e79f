//! The toolfare result format, its statistics and its renderings.
//!
//! A run fills in one [`ConversationRecord`] for each conversation. A [`VariantResult`] counts them into a
//! [`Distribution`] for each [`Metric`], and a [`RunResult`] holds the variants: it is the result file, and
//! the only source of what [`terminal`] and [`html`] show.
//!
//! This crate is shared by toolfare's own. Other programs read the result file, which is kept stable.

mod advice;
mod budget;
mod budget_curve;
mod clients;
mod distribution;
mod finding;
pub mod format;
pub mod gate;
pub mod html;
pub mod load;
mod metric;
mod notes;
pub mod plan;
pub mod plot;
mod published;
mod range;
mod record;
mod result;
mod sources;
mod spreadsheet;
pub mod sweep;
mod table;
pub mod terminal;
mod thread;
mod totals;
mod variant;

pub use advice::{Advice, BrokenPrefix, Lever, LeverVerdict, Saving};
pub use budget_curve::{AtLimit, BudgetAdvice, BudgetCurve, Finishing};
pub use clients::{Requests, Stray, WallClock};
pub use distribution::{Distribution, Unit};
pub use html::RenderError;
pub use metric::{Metric, PerConversation};
pub use published::{Published, Scope};
pub use range::{Case, Range};
pub use record::*;
pub use result::{MadeWith, ReadError, RunKind, RunResult};
pub use table::{Cell, Table};
pub use thread::{ResultRecord, Section, SectionKind, ThreadRecord, TokenRates};
pub use totals::Totals;
pub use variant::{Assumption, Origin, Outcomes, VariantResult, Wasted};
