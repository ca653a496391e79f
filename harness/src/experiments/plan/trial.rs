//! What one simulation showed, and what is to blame when it misses the goal.

use toolfare_reports::format::{percent, seconds};
use toolfare_results::load::{Cause, LoadResult, Setbacks};
use toolfare_results::plan::{Bound, Ceiling, Figures, Goal, Point};
use toolfare_results::{Assumption, Outcome, VariantResult};

use super::footprint::tidy;
use crate::failure::Failure;

pub(super) struct Trial {
    pub point: Point,
    pub assumptions: Vec<Assumption>,
    /// The share of conversations that exhausted their tool budget.
    exhausted: f64,
    conversations: f64,
    load: LoadResult,
}

impl Trial {
    /// `scale` is how many times smaller the simulated system was than the one at `rate`.
    pub(super) fn new(result: VariantResult, goal: &Goal, rate: f64, scale: f64) -> Result<Self, Failure> {
        let (load, conversations) =
            (*result.load.expect("a simulation has load figures"), result.conversations as f64);
        if let Some(slo) =
            goal.slos.iter().find(|slo| load.served > 0 && slo.measure(&load.latency).is_none())
        {
            return Err(Failure::Input(format!(
                "variant `{}` streams no reply over time, so it has no {}; set agent.stream=true, and a \
                 provider.latency that has a first token",
                result.name,
                slo.name()
            )));
        }
        let times = &load.latency.conversation;
        let figures = Figures {
            completed: load.good as f64 / conversations,
            mean_seconds: times.mean(),
            p50_seconds: times.percentile(50.0),
            p95_seconds: times.percentile(95.0),
            p99_seconds: times.percentile(99.0),
            slo_seconds: goal.slos.iter().map(|slo| slo.measure(&load.latency)).collect(),
        };
        let in_flight = tidy(load.rates.mean_in_flight.unwrap_or_default() * scale);
        let point = Point { rate_per_minute: rate, in_flight, meets_goal: goal.is_met_by(&figures), figures };
        let exhausted = result.outcomes.get(Outcome::BudgetExhausted) as f64 / conversations;
        Ok(Self { point, assumptions: result.assumptions, exhausted, conversations, load })
    }

    /// By so much that no larger sample would meet the goal: three standard errors too many conversations
    /// are lost, or a latency is twice its limit.
    pub(super) fn clearly_misses(&self, goal: &Goal) -> bool {
        let Figures { completed, slo_seconds, .. } = &self.point.figures;
        let mut latencies = goal.slos.iter().zip(slo_seconds);
        *completed < goal.completion - 3.0 * self.standard_error(goal)
            || latencies.any(|(slo, seen)| *seen > Some(2.0 * slo.seconds))
    }

    /// It misses only by losing conversations, and no more than chance could add to those of `met`.
    pub(super) fn is_as_good_as(&self, met: &Point, goal: &Goal) -> bool {
        let figures = &self.point.figures;
        goal.missed_slo(figures).is_none()
            && met.figures.completed - figures.completed < self.standard_error(goal)
    }

    /// For how long the mean conversation has a request past the provider's queue.
    pub(super) fn seconds_running(&self) -> f64 {
        let queued = self.load.waiting.slot.sum().unwrap_or_default();
        (self.load.latency.trip.sum().unwrap_or_default() - queued).max(0.0) / self.conversations
    }

    pub(super) fn mean_input(&self) -> f64 {
        self.load.requests.input_tokens as f64 / self.load.requests.sent.max(1) as f64
    }

    pub(super) fn cached_share(&self) -> f64 {
        self.load.requests.cached_share().unwrap_or_default()
    }

    /// Of the share that completes, at the goal.
    fn standard_error(&self, goal: &Goal) -> f64 {
        (goal.completion * (1.0 - goal.completion) / self.conversations).sqrt()
    }

    /// Of the causes that `wanted` picks, the one that failed most conversations, or else most requests.
    fn main_setback(&self, wanted: impl Fn(Cause) -> bool) -> Option<(Cause, &Setbacks)> {
        let setbacks = self.load.setbacks.iter().map(|(cause, setbacks)| (*cause, setbacks));
        setbacks.filter(|(cause, _)| wanted(*cause)).max_by_key(|(_, it)| (it.conversations, it.requests))
    }

    /// The limit that made this load miss the goal. It need not be the lowest ceiling: a queue for slots
    /// can break an SLO long before a quota is used up.
    pub(super) fn blame(&self, goal: &Goal, ceilings: &[Ceiling]) -> Bound {
        let rank = |bound| ceilings.iter().position(|ceiling| ceiling.limit == bound);
        let refusal = self
            .main_setback(|cause| rank(Bound::from(cause)).is_some())
            .map(|(cause, _)| Bound::from(cause));
        let waits = &self.load.waiting;
        let queue = ceilings.iter().map(|it| it.limit).find(|it| it.is_of_server()).unwrap_or(Bound::Slots);
        // Workers that sit waiting for slots are short only because slots are.
        let scarcer_pool =
            [queue, Bound::Workers].into_iter().min_by_key(|pool| rank(*pool).unwrap_or(usize::MAX));
        let waited = [(refusal, &waits.throttle), (Some(queue), &waits.slot), (scarcer_pool, &waits.worker)]
            .into_iter()
            .filter_map(|(bound, wait)| Some((bound?, wait.mean().filter(|mean| *mean > 0.0)?)))
            .max_by(|a, b| a.1.total_cmp(&b.1));
        let lost = refusal.filter(|_| self.point.figures.completed < goal.completion);
        let lowest = ceilings.first().map(|ceiling| ceiling.limit);
        lost.or(waited.map(|(bound, _)| bound)).or(lowest).unwrap_or_else(|| self.obstacle(goal).0)
    }

    /// Why conversations miss the goal with next to no load, also in words.
    pub(super) fn obstacle(&self, goal: &Goal) -> (Bound, String) {
        let figures = &self.point.figures;
        if let Some((slo, time)) = goal.missed_slo(figures).filter(|_| figures.completed >= goal.completion) {
            let throttled = self.main_setback(|cause| Bound::from(cause).is_quota());
            let waiting = throttled.map(|(cause, _)| format!(", waiting on its quota of {}", cause.label()));
            let words = format!(
                "Even alone, its {} is {}{}.",
                slo.name(),
                seconds(time),
                waiting.unwrap_or_default()
            );
            return (throttled.map_or(Bound::Latency, |(cause, _)| Bound::from(cause)), words);
        }
        let refused = self.main_setback(|_| true);
        let refused_share = refused.map_or(0.0, |(_, it)| it.conversations as f64 / self.conversations);
        let failed_as_recorded = 1.0 - figures.completed - self.exhausted - self.unserved();
        let (bound, why) = match refused {
            Some((cause, setbacks)) if refused_share >= self.exhausted.max(failed_as_recorded) => {
                (Bound::from(cause), format!("{}.", setbacks.example.trim_end_matches('.')))
            }
            _ if self.exhausted >= failed_as_recorded => {
                (Bound::Budget, "they exhaust their tool budget. Raise agent.max_tool_calls.".into())
            }
            _ => (
                Bound::Failures,
                "their traces end in failure. Lower --completion, or give those traces load.weights of 0."
                    .into(),
            ),
        };
        (
            bound,
            format!(
                "Even alone, {} of its conversations do not complete: {why}",
                percent(1.0 - figures.completed)
            ),
        )
    }

    fn unserved(&self) -> f64 {
        1.0 - self.load.served as f64 / self.conversations
    }
}
