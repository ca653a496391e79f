//! What `inspect` advises for one variant.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Basis, BudgetAdvice};

/// Between the names of the levers in a combination.
pub const MIX: &str = " + ";
const OWN_SETTINGS: &str = "(each part's own setting)";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Advice {
    pub variant: String,
    pub conversations: usize,
    /// How many of them the levers were tried on.
    pub sampled: usize,
    /// Means for a conversation, as `run` gives them. `None` where a model is unpriced.
    pub cost_usd: Option<f64>,
    pub cost_basis: Basis,
    pub steady_cost_usd: Option<f64>,
    pub steady_cost_basis: Basis,
    /// The levers that are advised, largest saving first; then the rest.
    pub levers: Vec<Lever>,
    /// The best levers of each kind and the safer kinds, measured together. The safest comes first.
    #[serde(default)]
    pub combinations: Vec<Lever>,
    pub budget: Option<BudgetAdvice>,
    pub prefix_breaks: Vec<BrokenPrefix>,
    /// For a UC AI run: the keys to put in its prompt profile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_config_json: Option<Map<String, Value>>,
}

impl Advice {
    /// Gives each saving in money its share of a bill.
    pub fn scale_to(&mut self, usd: f64) {
        for lever in self.levers.iter_mut().chain(&mut self.combinations).filter(|_| usd > 0.0) {
            lever.saved_usd = lever.saved.saved_usd_per_thousand.map(|_| usd * lever.saved.saved_share);
        }
    }

    /// For a bill of which the levers were tried on only this share.
    pub fn dilute(&mut self, tried: f64) {
        self.levers.iter_mut().chain(&mut self.combinations).for_each(|it| it.saved.saved_share *= tried);
    }

    /// For both sets of conversations, whose `bills` weigh the shares. A tool budget needs every trace, so it goes.
    pub fn joined(self, other: &Self, bills: [f64; 2]) -> Self {
        let counts = [self.conversations, other.conversations].map(|count| count as f64);
        // Beside a bill, a saving that is known only in tokens counts as none.
        let is_known = |it: &&Lever| it.saved.saved_usd_per_thousand.is_some() || bills[0] + bills[1] == 0.0;
        let [alone, mixes] = [[&self.levers, &other.levers], [&self.combinations, &other.combinations]]
            .map(|sides| sides.map(|side| Vec::from_iter(side.iter().filter(is_known))));
        let names = BTreeSet::from_iter(alone.iter().flatten().map(|lever| &lever.name));
        let named = |name: &str| alone.each_ref().map(|side| side.iter().copied().find(|it| it.name == name));
        let mut levers =
            Vec::from_iter(names.into_iter().filter_map(|it| Lever::of_both(named(it), counts, bills)));
        levers.sort_by(Lever::best_first);
        let kinds = BTreeSet::from_iter(mixes.iter().flatten().map(|mix| mix.kind));
        let combinations = Vec::from_iter(kinds.into_iter().filter_map(|kind| {
            let best = [0, 1].map(|side| best_up_to(kind, mixes[side].iter().chain(&alone[side]).copied()));
            let name = listed(best.iter().flatten().map(|it| &*it.name), MIX).into();
            Some(Lever { name, kind, setting: String::new(), ..Lever::of_both(best, counts, bills)? })
        }));
        let mut prefix_breaks = [self.prefix_breaks, other.prefix_breaks.clone()].concat();
        prefix_breaks
            .sort_by_cached_key(|it| (it.block.clone(), it.between_conversations, it.conversation.clone()));
        prefix_breaks.dedup_by(|next, kept| {
            let is_same =
                (&next.block, next.between_conversations) == (&kept.block, kept.between_conversations);
            kept.times = kept.times.saturating_add(if is_same { next.times } else { 0 });
            is_same
        });
        prefix_breaks.sort_by_key(|found| (Reverse(found.times), found.between_conversations));
        Self {
            variant: self.variant,
            conversations: self.conversations.saturating_add(other.conversations),
            sampled: self.sampled.saturating_add(other.sampled),
            cost_usd: known_mean([self.cost_usd, other.cost_usd], counts),
            cost_basis: self.cost_basis.max(other.cost_basis),
            steady_cost_usd: known_mean([self.steady_cost_usd, other.steady_cost_usd], counts),
            steady_cost_basis: self.steady_cost_basis.max(other.steady_cost_basis),
            levers,
            combinations,
            budget: None,
            prefix_breaks,
            model_config_json: None,
        }
    }
}

/// The one that saves most, of this kind or a safer one.
fn best_up_to<'a>(kind: LeverKind, all: impl Iterator<Item = &'a Lever>) -> Option<&'a Lever> {
    all.filter(|it| it.kind <= kind && it.verdict == LeverVerdict::Advised).min_by(|a, b| a.best_first(b))
}

/// The distinct items of some lists, in an order that does not show how they came.
fn listed<'a>(lists: impl Iterator<Item = &'a str>, between: &str) -> String {
    let items = BTreeSet::from_iter(lists.flat_map(|list| list.split(between)).filter(|it| !it.is_empty()));
    Vec::from_iter(items).join(between)
}

fn mean([ours, theirs]: [f64; 2], [our_weight, their_weight]: [f64; 2]) -> f64 {
    (ours * our_weight + theirs * their_weight) / (our_weight + their_weight).max(f64::MIN_POSITIVE)
}

fn known_mean([ours, theirs]: [Option<f64>; 2], weights: [f64; 2]) -> Option<f64> {
    Some(mean([ours?, theirs?], weights))
}

/// One change that was tried. Savings are for a thousand conversations, and negative where it costs more.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lever {
    pub name: Cow<'static, str>,
    pub verdict: LeverVerdict,
    /// The flags that make `run` show the figures after the change. Empty where parts of the input differ in them.
    pub set: String,
    /// The flags of the run that it is compared with. Empty for the input as it is.
    pub baseline_set: String,
    #[serde(flatten)]
    pub saved: Saving,
    /// Where programs may go well or badly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worst_case: Option<Saving>,
    pub basis: Basis,
    pub risk: String,
    #[serde(default)]
    pub kind: LeverKind,
    /// Its best setting, in a word or two, where it has several.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub setting: String,
    /// Every setting that was tried, if there were several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tried: Vec<Choice>,
    /// Its share of the bill that was inspected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved_usd: Option<f64>,
    /// What to set in the agent or at the provider.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub remedy: String,
    /// Why it does not apply.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

/// From the safest to the least sure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeverKind {
    /// It changes nothing that the model reads.
    SameInput,
    #[default]
    ChangesInput,
    /// The model has to act otherwise, or be another.
    AssumesBehaviour,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Choice {
    pub set: String,
    pub saved_share: f64,
}

impl Lever {
    /// Those that are advised come first, and among them the largest saving.
    pub fn best_first(&self, other: &Self) -> std::cmp::Ordering {
        self.verdict.cmp(&other.verdict).then(other.saved.amount().total_cmp(&self.saved.amount()))
    }

    fn is_set_like(&self, other: &Self) -> bool {
        let is_mix = self.name.contains(MIX) || self.name != other.name;
        let is_alike = self.setting == other.setting && (!is_mix || self.set == other.set);
        is_alike || self.verdict.max(other.verdict) >= LeverVerdict::NoEffect
    }

    /// The same change, for conversations that do not make it.
    fn left_alone(&self) -> Self {
        let none = |usd: Option<f64>| usd.map(|_| 0.0);
        let saved = Saving {
            saved_usd_per_thousand: none(self.saved.saved_usd_per_thousand),
            steady_saved_usd_per_thousand: none(self.saved.steady_saved_usd_per_thousand),
            saved_tokens_per_thousand: 0.0,
            saved_share: 0.0,
        };
        let (verdict, saved_usd) = (LeverVerdict::NoEffect, none(self.saved_usd));
        Self { verdict, saved, saved_usd, worst_case: None, ..self.clone() }
    }

    /// Over two sets of conversations. A saving at one setting says nothing of another, so where the settings
    /// differ each set keeps its own, and makes the change only if it is advised there.
    fn of_both(sides: [Option<&Self>; 2], counts: [f64; 2], bills: [f64; 2]) -> Option<Self> {
        let is_alike = sides[0].zip(sides[1]).is_none_or(|(ours, theirs)| ours.is_set_like(theirs));
        let sides = sides.map(|side| side.filter(|it| is_alike || it.verdict == LeverVerdict::Advised));
        let untried = sides[0].or(sides[1])?.left_alone();
        let [ours, theirs] = sides.map(|side| side.unwrap_or(&untried));
        let mut both = ours.joined(theirs, counts, bills);
        if !ours.is_set_like(theirs) {
            (both.setting, both.set) = (OWN_SETTINGS.into(), String::new());
        }
        Some(both)
    }

    fn joined(&self, other: &Self, counts: [f64; 2], bills: [f64; 2]) -> Self {
        let saved = self.saved.joined(other.saved, counts, bills);
        let [our_worst, their_worst] = [self, other].map(|it| it.worst_case.unwrap_or(it.saved));
        let has_range = self.worst_case.or(other.worst_case).is_some();
        let verdict = match (self.verdict, other.verdict) {
            (ours, theirs) if ours.max(theirs) >= LeverVerdict::NoEffect => ours.min(theirs),
            (LeverVerdict::Incomparable, _) | (_, LeverVerdict::Incomparable) => LeverVerdict::Incomparable,
            _ if saved.amount() < 0.0 => LeverVerdict::CostsMore,
            (LeverVerdict::Advised, LeverVerdict::Advised) => LeverVerdict::Advised,
            _ => LeverVerdict::Uncertain,
        };
        // The flags and the risk are told of the side that needs more of them.
        let fuller = std::cmp::max_by_key(self, other, |it| {
            (it.verdict < LeverVerdict::NoEffect, it.set.len(), it.risk.len())
        })
        .clone();
        let changed = [self, other].into_iter().filter(|it| it.verdict < LeverVerdict::NoEffect);
        Self {
            verdict,
            saved,
            worst_case: has_range.then(|| our_worst.joined(their_worst, counts, bills)),
            basis: self.basis.max(other.basis),
            saved_usd: self.saved_usd.zip(other.saved_usd).map(|(ours, theirs)| ours + theirs),
            tried: Vec::new(),
            remedy: listed(changed.map(|it| &*it.remedy), "; "),
            ..fuller
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeverVerdict {
    Advised,
    /// It is expected to save, but not in its worst case, or only because more of a longer prompt is cached.
    Uncertain,
    CostsMore,
    /// One side stops early, so the two cannot be compared.
    Incomparable,
    NoEffect,
    DoesNotApply,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Saving {
    /// `None` where a model is unpriced.
    pub saved_usd_per_thousand: Option<f64>,
    /// The same in steady traffic. A worst case has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steady_saved_usd_per_thousand: Option<f64>,
    /// Input and output.
    pub saved_tokens_per_thousand: f64,
    /// Of the cost, or of the tokens where that is unknown.
    pub saved_share: f64,
}

impl Saving {
    fn joined(self, other: Self, counts: [f64; 2], bills: [f64; 2]) -> Self {
        let both = [self, other];
        let usd = known_mean(both.map(|it| it.saved_usd_per_thousand), counts);
        let is_billed = usd.is_some() && bills[0] + bills[1] > 0.0;
        Self {
            saved_usd_per_thousand: usd,
            steady_saved_usd_per_thousand: known_mean(
                both.map(|it| it.steady_saved_usd_per_thousand),
                counts,
            ),
            saved_tokens_per_thousand: mean(both.map(|it| it.saved_tokens_per_thousand), counts),
            saved_share: mean(both.map(|it| it.saved_share), if is_billed { bills } else { counts }),
        }
    }

    /// What levers are ranked by.
    pub fn amount(self) -> f64 {
        self.saved_usd_per_thousand.unwrap_or(self.saved_tokens_per_thousand)
    }
}

/// A request that does not repeat all of an earlier one, so that a cache cannot be read past `block`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BrokenPrefix {
    /// The first place where it happens. Trips count from 1.
    pub conversation: String,
    pub trip: usize,
    /// The earlier request opens another conversation.
    pub between_conversations: bool,
    pub block: String,
    pub before: String,
    pub after: String,
    /// How many trips break at this block.
    pub times: u64,
}
