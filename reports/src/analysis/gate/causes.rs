//! Splits the difference between two runs of one conversation among its causes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::slice::from_ref;

use toolfare_results::gate::{Budget, Conversation, Measure};
use toolfare_results::{Metric, Section, SectionKind, Sent, Spend, ThreadRecord, Totals};

use super::changes;
use super::ledger::{Ledger, Reason};
use super::pairing::{Pair, agent_of};
use crate::format::list;

const OVERHEAD: &str = "the provider's own text and framing";
/// Rates and costs are rounded, so what tokens cost may pass its bound by this factor.
const ROUNDED_RATES: f64 = 1.001;
const CACHED_SHARE: &str = "the share of input that is cached, or its price";

/// The entries add up to the difference in `metric`.
pub(super) fn of<'a>(pair: Pair<'a>, metric: Metric) -> Ledger {
    let mut ledger = Ledger::default();
    match metric {
        Metric::ToolCalls => return of_calls(pair),
        Metric::Seconds => return of_seconds(pair),
        Metric::PeakContextTokens => return of_peak(pair),
        _ => {}
    }
    // A thread's own figures are those of steady traffic.
    let Measure::Metric(billed) = Measure::Metric(metric).as_billed() else { return ledger };
    let seen = |thread: &'a ThreadRecord| match thread.billed() {
        Spend { tokens, cost_usd } if metric == billed && thread.as_billed.is_some() => {
            Cow::Owned(ThreadRecord { tokens, cost_usd, ..thread.clone() })
        }
        _ => Cow::Borrowed(thread),
    };
    for threads in pair.threads() {
        let value = |thread: Option<&ThreadRecord>| Totals::of_threads(from_ref(thread?)).get(metric);
        let difference = value(threads.1).unwrap_or(0.0) - value(threads.0).unwrap_or(0.0);
        let reason = match threads {
            (Some(base), Some(new)) => {
                let split = Threads { pair, base: &seen(base), new: &seen(new) }.split(billed, difference);
                ledger.merge(split.of(agent_of(new)));
                continue;
            }
            (None, Some(new)) if !pair.base.has_thread(&new.name) => Reason::NewThread(new.name.clone()),
            (Some(_), None) if pair.new.threads.is_empty() => {
                Reason::Other("conversations that never began".into())
            }
            (Some(base), None) if !pair.new.has_thread(&base.name) => {
                Reason::DroppedThread(base.name.clone())
            }
            (base, new) => Reason::Model.of(base.or(new).and_then(agent_of)),
        };
        ledger.add(reason, difference);
    }
    ledger
}

/// One thread on both sides.
#[derive(Clone, Copy)]
struct Threads<'a> {
    pair: Pair<'a>,
    base: &'a ThreadRecord,
    new: &'a ThreadRecord,
}

impl Threads<'_> {
    fn split(self, metric: Metric, difference: f64) -> Ledger {
        let mut ledger = Ledger::default();
        let reason = match metric {
            Metric::InputTokens => return self.input(),
            Metric::CostUsd => return self.cost(difference),
            Metric::CacheReadTokens | Metric::CacheWriteTokens => match self.cache_change() {
                Some(change) => Reason::Other(change),
                None => return self.in_proportion_to_input(difference),
            },
            _ => self.reason_for_output(),
        };
        self.book(&mut ledger, reason, difference);
        ledger
    }

    fn book(self, ledger: &mut Ledger, reason: Reason, amount: f64) {
        let is_trips = matches!(reason, Reason::MoreTrips | Reason::FewerTrips);
        let entry = ledger.add(reason, amount);
        if is_trips {
            entry.trips = self.new.trips.abs_diff(self.base.trips);
            entry.names.insert(self.pair.new.name.clone());
        }
    }

    fn unless_trips(self, reason: Reason) -> Reason {
        trips_reason(self.base.trips, self.new.trips).unwrap_or(reason)
    }

    /// Another estimator cannot change a recorded bill. An older baseline tells only of all its threads at once.
    fn is_estimator_a_cause(self) -> bool {
        let is_estimated = |thread: &ThreadRecord| thread.sent.as_ref().is_none_or(|sent| sent.is_estimated);
        self.pair.outside.input_estimator && is_estimated(self.base) && is_estimated(self.new)
    }

    fn reason_for_overhead(self) -> Reason {
        if self.is_estimator_a_cause() { Reason::Estimator } else { Reason::Other(OVERHEAD.into()) }
    }

    fn reason_for_output(self) -> Reason {
        self.unless_trips(match self.pair.outside.output_estimator {
            true => Reason::Estimator,
            false => Reason::Other("the model's replies".into()),
        })
    }

    fn input(self) -> Ledger {
        let mut sections: BTreeMap<(SectionKind, &str), [Option<&Section>; 2]> = BTreeMap::new();
        for (side, thread) in [self.base, self.new].into_iter().enumerate() {
            for section in thread.prompt.iter().chain(&thread.history) {
                sections.entry((section.kind, &section.tool)).or_default()[side] = Some(section);
            }
        }
        // Without content on both sides, there is nothing to compare.
        let has_content = self.base.has_content() && self.new.has_content();
        let mut ledger = Ledger::default();
        for (&(kind, tool), &sides) in sections.iter().filter(|_| has_content) {
            let Some((amount, growth)) = self.change_of_content(kind, sides) else { continue };
            let offered = sections.get(&(SectionKind::Schema, tool)).filter(|_| kind.is_definition());
            let renamed =
                self.pair.renames.iter().find(|(_, new)| kind == SectionKind::Schema && *new == tool);
            let reason = match (offered, sides) {
                (_, [Some(_), Some(_)]) if let Some((old, new)) = renamed => {
                    Reason::Renamed(old.clone(), new.clone())
                }
                (Some([None, _]), _) => Reason::NewTools,
                (Some([_, None]), _) => Reason::DroppedTools,
                // Only the split of the bill has changed.
                (_, [Some(base), Some(new)])
                    if base.digest == new.digest
                        && self.pair.outside.estimator
                        && !self.is_estimator_a_cause() =>
                {
                    continue;
                }
                (_, [Some(base), Some(new)])
                    if base.digest == new.digest && (self.pair.outside.estimator || kind.is_definition()) =>
                {
                    self.reason_for_overhead()
                }
                _ if kind == SectionKind::System => {
                    Reason::Section(kind, tool.into()).of(self.handed_to().as_deref())
                }
                _ => Reason::Section(kind, tool.into()),
            };
            let entry = ledger.add(reason, amount);
            entry.tokens += amount;
            entry.growths.insert(growth);
            entry.names.insert(tool.into());
        }
        let rest = self.new.tokens.input as f64 - self.base.tokens.input as f64 - ledger.total();
        let unseen = match has_content {
            true if self.pair.is_recorded_again() && !self.is_estimator_a_cause() => {
                Reason::Other("input that the new recording was billed beyond its visible content".into())
            }
            // An older baseline does not tell whether the recording is new.
            true if self.base.sent.is_none()
                && self.pair.outside.estimator
                && !self.is_estimator_a_cause() =>
            {
                Reason::Other("input that was billed beyond its visible content".into())
            }
            true => self.reason_for_overhead(),
            false => Reason::Other("input whose content is not kept".into()),
        };
        self.book(&mut ledger, self.unless_trips(unseen), rest);
        ledger
    }

    /// The agents whose system prompts changed, unless the thread's first is among them.
    fn handed_to(self) -> Option<String> {
        let (before, after) = (&self.base.sent.as_ref()?.agents, &self.new.sent.as_ref()?.agents);
        let changed =
            after.iter().filter(|(agent, digest)| before.get(*agent).is_some_and(|it| it != *digest));
        let changed = Vec::from_iter(changed.map(|(agent, _)| agent));
        changed.first().is_some_and(|first| !first.is_empty()).then(|| list(changed, 3))
    }

    /// The tokens that a section's new content adds over all trips, and to one request. `None` where it
    /// is unchanged, or differs only through the number of trips.
    fn change_of_content(self, kind: SectionKind, [base, new]: [Option<&Section>; 2]) -> Option<(f64, i64)> {
        let total = |section: Option<&Section>, thread: &ThreadRecord| {
            section
                .map_or(0.0, |it| it.total.map_or(it.size as f64 * thread.trips as f64, |total| total as f64))
        };
        let size = |section: Option<&Section>| section.map_or(0.0, |section| section.size as f64);
        let (before, after, growth) = (total(base, self.base), total(new, self.new), size(new) - size(base));
        let amount = match (base, new) {
            _ if self.base.trips == self.new.trips => after - before,
            (Some(base), Some(new)) if base.pieces == new.pieces && new.size > 0 => {
                (after * growth / new.size as f64).round()
            }
            _ if kind.is_prompt() => after - before,
            _ => 0.0,
        };
        (amount != 0.0).then_some((amount, growth as i64))
    }

    /// Prices first, then output, then input at its mean price. What is left is the cache's doing.
    fn cost(self, difference: f64) -> Ledger {
        let (base, new) = (self.base, self.new);
        let (Some(old_rates), Some(rates), Some(cost)) = (base.rates, new.rates, new.cost_usd) else {
            return self.in_proportion_to_input(difference);
        };
        let listed = rates.price(new.tokens);
        let at_old_rates = match (old_rates == rates, base.tokens == new.tokens) {
            (_, true) => cost - difference,
            (true, _) => cost,
            (false, _) if listed > 0.0 => cost * old_rates.price(new.tokens) / listed,
            (false, _) => old_rates.price(new.tokens),
        };
        let output = (new.tokens.output as f64 - base.tokens.output as f64) * old_rates.output / 1e6;
        let of_input = difference - (cost - at_old_rates) - output;
        // A cache reads in steps, so a few more tokens can reach the next one and cost less.
        let is_contrary = of_input * (new.tokens.input as f64 - base.tokens.input as f64) < 0.0;
        let input_cost = at_old_rates - new.tokens.output as f64 * old_rates.output / 1e6;
        let mean_rate = input_cost / new.tokens.input.max(1) as f64;
        // No token costs more than one that is not read from the cache.
        let dearest = mean_rate.max(old_rates.input.max(old_rates.cache_write) / 1e6);
        let changed_tokens: f64 = self.input().0.values().map(|entry| entry.amount.abs()).sum();
        let is_beyond_tokens = of_input.abs() > changed_tokens * dearest * ROUNDED_RATES
            && (base.tokens.use_the_cache() || new.tokens.use_the_cache());
        let change =
            self.cache_change().or_else(|| self.worse_break().filter(|_| is_beyond_tokens && of_input > 0.0));
        let mut ledger = match change.or((is_contrary || is_beyond_tokens).then(|| CACHED_SHARE.into())) {
            None => self.in_proportion_to_input(of_input),
            Some(change) => {
                let mut ledger = self.input();
                ledger.0.values_mut().for_each(|entry| entry.amount *= mean_rate);
                ledger.balance(Reason::Other(change), of_input);
                ledger
            }
        };
        self.book(&mut ledger, self.reason_for_output(), output);
        // The same tokens at the same rates cost something else only through the cache's lifetime.
        let reason = match (old_rates == rates, self.pair.outside.prices) {
            _ if let Some(field) = changes::of_rates(self.pair, base, new) => Reason::Other(field),
            (true, _) => Reason::Other("the lifetime asked of the cache".into()),
            (false, true) => Reason::Prices,
            (false, false) => Reason::Other("another host's rates for the same model".into()),
        };
        ledger.add(reason, cost - at_old_rates);
        ledger
    }

    /// Shares `amount` among the causes of the change in input, each keeping its sign where it can.
    fn in_proportion_to_input(self, amount: f64) -> Ledger {
        let mut ledger = self.input();
        let (net, gross) = (ledger.total(), ledger.0.values().map(|entry| entry.amount.abs()).sum::<f64>());
        if gross == 0.0 {
            ledger.add(Reason::Other(CACHED_SHARE.into()), amount);
            return ledger;
        }
        let rate = (amount * net / (gross * gross)).max(0.0);
        let rest = amount - rate * net;
        for entry in ledger.0.values_mut() {
            entry.amount = entry.amount * rate + rest * entry.amount.abs() / gross;
        }
        ledger
    }

    /// For a cache that serves less, though it breaks in no new kind of place that the baseline can show.
    fn worse_break(self) -> Option<String> {
        let (dearest, breaks) = (self.base.cache_break.as_ref()?, &self.new.sent.as_ref()?.cache_breaks);
        // An older baseline holds only its dearest break.
        let known = self.base.sent.as_ref().map_or(from_ref(dearest), |sent| &sent.cache_breaks);
        Some(match breaks.iter().find(|place| !known.contains(place)) {
            Some(place) => format!("cache prefix now breaks in {place}"),
            None if self.new.tokens.cache_read >= self.base.tokens.cache_read => return None,
            None => format!("cache prefix now breaks sooner or more often in {}", breaks.first()?),
        })
    }

    /// What changed in how the thread uses the cache.
    fn cache_change(self) -> Option<String> {
        let (base, new) = (self.base, self.new);
        let uses = |thread: &ThreadRecord| thread.tokens.use_the_cache();
        Some(match (break_only_in(new, base), break_only_in(base, new)) {
            _ if !uses(base) && !uses(new) => return None,
            (Some(place), _) => format!("cache prefix now breaks in {place}"),
            (_, Some(place)) => format!("cache prefix no longer breaks in {place}"),
            _ if base.cache_marks != new.cache_marks => {
                format!("cache marks: {} in place of {}", new.cache_marks, base.cache_marks)
            }
            _ if !uses(new) => self.worse_break().unwrap_or("nothing is cached any more".into()),
            _ if !uses(base) => "the prompt is now cached".into(),
            _ => return None,
        })
    }
}

/// The dearest break of a kind that `ours` has and `theirs` has not.
pub(super) fn break_only_in<'a>(ours: &'a ThreadRecord, theirs: &'a ThreadRecord) -> Option<&'a String> {
    let lists_all = ours.sent.is_some() && theirs.sent.is_some();
    let [ours, theirs] = [ours, theirs].map(|thread| match &thread.sent {
        Some(sent) if lists_all => &sent.cache_breaks,
        _ => thread.cache_break.as_slice(),
    });
    ours.iter().find(|place| !theirs.iter().any(|known| Sent::is_same_break(place, known)))
}

fn trips_reason(base: u64, new: u64) -> Option<Reason> {
    (base != new).then_some(if new > base { Reason::MoreTrips } else { Reason::FewerTrips })
}

fn of_calls(pair: Pair<'_>) -> Ledger {
    let mut ledger = Ledger::default();
    for (conversation, sign) in [(pair.base, -1.0), (pair.new, 1.0)] {
        for result in conversation.threads.iter().flat_map(|thread| &thread.results) {
            ledger.add(Reason::Calls(result.tool.clone()), sign);
        }
    }
    ledger.balance(
        Reason::Other("calls whose results were not sent".into()),
        pair.difference(Metric::ToolCalls),
    );
    ledger
}

fn of_seconds(pair: Pair<'_>) -> Ledger {
    let trips =
        |conversation: &Conversation| conversation.threads.iter().map(|thread| thread.trips).sum::<u64>();
    let (base, new) = (trips(pair.base), trips(pair.new));
    let reason =
        trips_reason(base, new).unwrap_or(Reason::Other("the time that each trip or tool takes".into()));
    let mut ledger = Ledger::default();
    let entry = ledger.add(reason, pair.difference(Metric::Seconds));
    entry.trips = new.abs_diff(base);
    entry.names.insert(pair.new.name.clone());
    ledger
}

/// The largest request grows with the input, and is the estimator's doing in the same share.
fn of_peak(pair: Pair<'_>) -> Ledger {
    let (mut ledger, difference) =
        (of(pair, Metric::InputTokens), pair.difference(Metric::PeakContextTokens));
    let total = ledger.total();
    ledger
        .0
        .values_mut()
        .for_each(|entry| entry.amount *= if total == 0.0 { 0.0 } else { difference / total });
    ledger.balance(Reason::Other("the model's replies".into()), difference);
    ledger
}

/// Compares the tightest conversation of each side.
pub(super) fn of_headroom(pairs: &[Pair<'_>]) -> Ledger {
    let tightest = |side: fn(&Pair<'_>) -> Option<Budget>| {
        let budgets = pairs.iter().filter_map(|pair| Some((side(pair)?, &pair.new.name)));
        budgets.min_by(|a, b| a.0.headroom().total_cmp(&b.0.headroom()))
    };
    let mut ledger = Ledger::default();
    if let Some(((base, _), (new, name))) = tightest(|it| it.base.budget).zip(tightest(|it| it.new.budget)) {
        let moved = if new.limit < base.limit { "lowered" } else { "raised" };
        let budget = format!("tool budget {moved} from {} to {}", base.limit, new.limit);
        let need =
            format!("{name} needs a budget of {}, and the most needed was {}", new.needed, base.needed);
        ledger.add(Reason::Other(budget), f64::from(new.limit) - f64::from(base.limit));
        ledger.add(Reason::Other(need), f64::from(base.needed) - f64::from(new.needed));
    }
    ledger
}
