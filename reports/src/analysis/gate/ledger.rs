//! The causes of a difference, summed over conversations and put into words.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use toolfare_results::SectionKind;
use toolfare_results::gate::{Figure, Measure};

use crate::format::{counted, list, number};

/// A share of a difference that is this small beside the whole is floating-point error.
const NEGLIGIBLE: f64 = 1e-9;
const NAMES_LISTED: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    /// With the tool, if the kind has one.
    Section(SectionKind, String),
    NewTools,
    DroppedTools,
    /// The old name, and the new.
    Renamed(String, String),
    /// In a sub-agent, a side call, or an agent that the conversation was handed to.
    Of(String, Box<Reason>),
    MoreTrips,
    FewerTrips,
    NewThread(String),
    DroppedThread(String),
    Model,
    Calls(String),
    /// Described where it is found.
    Other(String),
    Prices,
    Estimator,
}

impl Reason {
    pub(super) fn of(self, agent: Option<&str>) -> Self {
        match agent.filter(|_| !self.is_outside() && !matches!(self, Self::Of(..))) {
            Some(agent) => Self::Of(agent.into(), self.into()),
            None => self,
        }
    }

    /// The agent had no part in it.
    fn is_outside(&self) -> bool {
        matches!(self, Self::Prices | Self::Estimator)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    pub amount: f64,
    /// The input tokens behind the amount.
    pub tokens: f64,
    /// By how many tokens the section grew, in each conversation.
    pub growths: BTreeSet<i64>,
    /// The tools, or the conversations whose trips changed.
    pub names: BTreeSet<String>,
    pub trips: u64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Ledger(pub BTreeMap<Reason, Entry>);

/// A difference of means, and causes that add up to it: the agent's first, each group largest first.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Explanation {
    pub figure: Figure,
    pub difference: f64,
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Cause {
    pub text: String,
    /// For one conversation, on average.
    pub amount: f64,
    /// It comes from the price list or the estimator.
    pub outside_the_agent: bool,
}

impl Ledger {
    pub(super) fn add(&mut self, reason: Reason, amount: f64) -> &mut Entry {
        let entry = self.0.entry(reason).or_default();
        entry.amount += amount;
        entry
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (reason, theirs) in other.0.into_iter().filter(|(_, entry)| entry.amount != 0.0) {
            let ours = self.add(reason, theirs.amount);
            ours.tokens += theirs.tokens;
            ours.trips += theirs.trips;
            ours.growths.extend(theirs.growths);
            ours.names.extend(theirs.names);
        }
    }

    /// The same entries, as those of `agent`.
    pub(super) fn of(self, agent: Option<&str>) -> Self {
        Self(self.0.into_iter().map(|(reason, entry)| (reason.of(agent), entry)).collect())
    }

    pub(super) fn total(&self) -> f64 {
        self.0.values().map(|entry| entry.amount).sum()
    }

    pub(super) fn outside(&self) -> f64 {
        self.0.iter().filter(|(reason, _)| reason.is_outside()).map(|(_, entry)| entry.amount).sum()
    }

    /// Gives `reason` whatever the entries leave of `difference`.
    pub(super) fn balance(&mut self, reason: Reason, difference: f64) -> &mut Entry {
        self.add(reason, difference - self.total())
    }

    pub(super) fn explain(
        mut self,
        measure: Measure,
        conversations: usize,
        difference: f64,
    ) -> Option<Explanation> {
        let count = conversations.max(1) as f64;
        let rest = "load or chance: the mix of conversations, waits, retries and failures";
        self.balance(Reason::Other(rest.into()), difference * count);
        let largest = self.0.values().map(|entry| entry.amount.abs()).fold(0.0, f64::max);
        let least = (largest * NEGLIGIBLE).max(measure.unit().to_value(1) * 1e-3);
        let entries = self.0.iter().filter(|(_, entry)| entry.amount.abs() > least);
        let mut causes = Vec::from_iter(entries.map(|(reason, entry)| Cause {
            text: describe(reason, entry, conversations),
            amount: entry.amount / count,
            outside_the_agent: reason.is_outside(),
        }));
        causes.sort_by(|a, b| {
            a.outside_the_agent.cmp(&b.outside_the_agent).then(b.amount.abs().total_cmp(&a.amount.abs()))
        });
        (!causes.is_empty()).then_some(Explanation { figure: measure.into(), difference, causes })
    }
}

fn describe(reason: &Reason, entry: &Entry, conversations: usize) -> String {
    let names = || list(entry.names.iter().cloned(), NAMES_LISTED);
    let tools = || counted(entry.names.len() as f64, "tool");
    let trips = |more: &str| match (entry.trips, conversations) {
        (1, 1) => format!("one {more} trip"),
        (1, _) => format!("one {more} trip in {}", names()),
        (trips, 1) => format!("{trips} {more} trips"),
        (trips, _) => format!("{trips} {more} trips in {}", names()),
    };
    match reason {
        Reason::Section(kind, tool) => section_name(*kind, tool) + &growth(entry, conversations),
        Reason::NewTools => format!("{} newly offered: {}", tools(), names()),
        Reason::DroppedTools => format!("{} no longer offered: {}", tools(), names()),
        Reason::Renamed(old, new) => format!("{old} is renamed {new}"),
        Reason::Of(agent, reason) => match &**reason {
            Reason::Section(kind, tool) if tool.is_empty() => {
                format!("{} of {agent}{}", section_name(*kind, tool), growth(entry, conversations))
            }
            reason => format!("in {agent}, {}", describe(reason, entry, conversations)),
        },
        Reason::MoreTrips => trips("more"),
        Reason::FewerTrips => trips("fewer"),
        Reason::NewThread(name) => format!("new side call or sub-agent: {name}"),
        Reason::DroppedThread(name) => format!("no more trips of {name}"),
        Reason::Model => "another model".into(),
        Reason::Calls(tool) => format!("calls of {tool}"),
        Reason::Other(text) => text.clone(),
        Reason::Prices => "the price list, not the agent".into(),
        Reason::Estimator => "the token estimator, not the agent".into(),
    }
}

pub(super) fn section_name(kind: SectionKind, tool: &str) -> String {
    match kind {
        SectionKind::Description => format!("description of {tool}"),
        SectionKind::Schema => format!("parameters of {tool}"),
        SectionKind::OutputSchema => "output schema".into(),
        SectionKind::System => "system prompt".into(),
        SectionKind::User => "user messages".into(),
        SectionKind::ModelOutput => "earlier model output".into(),
        SectionKind::Results if tool.is_empty() => "tool results".into(),
        SectionKind::Results => format!("results of {tool}"),
    }
}

/// `: +412 tokens × 3 trips` where it grew alike in every conversation.
fn growth(entry: &Entry, conversations: usize) -> String {
    let tokens =
        |count: f64| format!("{}{}", if count < 0.0 { "-" } else { "+" }, counted(count.abs(), "token"));
    let mean = entry.tokens / conversations.max(1) as f64;
    match Vec::from_iter(&entry.growths)[..] {
        [&each] if mean / each as f64 >= 1.0 && each != 0 => {
            let trips = number(mean / each as f64);
            format!(": {} × {trips} trip{}", tokens(each as f64), if trips == "1" { "" } else { "s" })
        }
        _ => format!(": {}", tokens(mean)),
    }
}
