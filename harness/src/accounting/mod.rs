//! From trip events to figures. Every command's come from here, so none can disagree with another.
//!
//! An [`Account`] is the one fold over a conversation's events. [`count`] keeps a record beside it, with
//! each prompt split into its sources, and a [`LoadTally`] keeps the figures of a load test. A [`Ledger`] splits
//! a recorded bill in dollars.

mod account;
mod load;
mod overhead;
mod record;
mod sent;
mod spending;
mod split;
mod steady;
mod timestamps;
mod tool_results;

pub(crate) use account::Account;
pub(crate) use load::LoadTally;
pub(crate) use record::{Counted, count, undated_task};
pub(crate) use spending::{Entry, Ledger, Marks};
pub(crate) use steady::{SteadyTraffic, companions};
pub(crate) use timestamps::Window;
