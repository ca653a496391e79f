//! Says in words what a provider's figures rest on.

use std::collections::HashSet;
use std::sync::Arc;

use toolfare_fixtures::BilledAs;

use super::script::{Script, ScriptedTrip};
use crate::Provider;
use crate::billing::CachePolicy;
use crate::billing::model::Model;

const LUCK: &str = " A log keeps the hits and misses that these rules do not explain, such as a prompt that \
    other conversations had cached.";

type Assumption = (&'static str, String);

impl Provider {
    /// What the bills and times of these traces assume, as (scenario key, sentence).
    pub fn assumptions(&self) -> Vec<Assumption> {
        let mut all = Vec::new();
        let (mut said, mut last) = (HashSet::new(), None);
        for script in &self.scripts {
            for (index, trip) in script.trips.iter().enumerate() {
                let case = Case::of(self, script, index);
                let key = (Arc::as_ptr(&trip.model), Arc::as_ptr(&trip.recorded_model), case);
                if last.replace(key) != Some(key) && said.insert(key) {
                    all.extend(self.about_trips(trip, case));
                }
            }
        }
        all.extend(self.about_terms());
        if self.scripts.is_empty() {
            all.extend(self.about_generated_text());
        }
        all.extend(self.pacer.describe_jitter().map(|sentence| ("provider.latency.jitter", sentence)));
        if let Some(fleet) = &self.config.server {
            all.retain(|(key, _)| !key.starts_with("provider.latency") && *key != "provider.cache");
            all.extend(fleet.describe().map(|sentence| ("provider.server", sentence)));
        }
        all.extend(self.config.faults.describe().map(|sentence| ("provider.faults", sentence)));
        all.extend(self.config.slots.map(|slots| {
            (
                "provider.slots",
                format!("Requests run {slots} at a time, each at full speed; the rest wait in order."),
            )
        }));
        all.extend(self.offer().map(|offer| match offer.config.units {
            Some(_) => ("provider.provisioned", offer.describe()),
            None => ("provider.provisioned.units", "No units are set, so they limit nothing.".into()),
        }));
        if self.account.cache_overflowed() {
            let sentence =
                "The modelled cache was full and dropped live entries, so its hit rate may be too low.";
            all.push(("provider.cache", sentence.into()));
        }
        let mut seen = HashSet::new();
        all.retain(|assumption| seen.insert(assumption.clone()));
        all.sort_by_key(|(key, _)| *key);
        all
    }

    fn about_trips(&self, trip: &ScriptedTrip, case: Case) -> Vec<Assumption> {
        let (model, recorded) = (&*trip.model, &*trip.recorded_model);
        let mut all: Vec<_> = self.about_model(model).collect();
        if !case.same_model {
            let tokens = match (case.usage_only, model.parsed.family == recorded.parsed.family) {
                (true, _) => "with the recorded token counts, as there is no content to recount",
                (false, true) => "with the same reasoning",
                (false, false) => "without the reasoning that the recording hides",
            };
            let sentence = format!("{} is taken to reply as {} did, {tokens}.", model.name, recorded.name);
            all.push(("provider.model", sentence));
        }
        all.extend(case.is_free.then(|| ("", "A call with no recorded usage is taken to be free.".into())));
        all.extend(about_cache(model, case).map(|sentence| ("provider.cache", sentence)));
        if !case.timed {
            all.push(self.about_speed(model));
        } else if case.pinned
            || !case.same_model
            || matches!(case.policy, CachePolicy::Off | CachePolicy::Modelled)
        {
            let speed = self.pacer.speed(model);
            let sentence = format!("Recorded times are kept, and adjusted for a changed trip by {speed}.");
            all.push(("provider.latency", sentence));
        }
        all
    }

    fn about_generated_text(&self) -> Vec<Assumption> {
        let length = format!("Every reply is {} tokens of generated text.", self.generated.tokens);
        let models = self.models.seen();
        let each = models.iter().flat_map(|model| self.about_model(model).chain([self.about_speed(model)]));
        each.chain([("provider.reply_tokens", length)]).collect()
    }

    fn about_model(&self, model: &Model) -> impl Iterator<Item = Assumption> {
        let quota = self.account.quota.as_ref().map(|quota| ("provider.quota", quota.describe(model)));
        quota.into_iter().chain([("provider.prices", model.quote.describe(&model.name))])
    }

    fn about_speed(&self, model: &Model) -> Assumption {
        ("provider.latency", format!("{} takes {}.", model.name, self.pacer.speed(model)))
    }
}

/// What sets one trip's assumptions apart from another's, besides its model.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Case {
    policy: CachePolicy,
    usage_only: bool,
    from_log: bool,
    has_usage: bool,
    is_free: bool,
    has_split: bool,
    same_model: bool,
    /// A what-if may have changed the trip.
    pinned: bool,
    timed: bool,
}

impl Case {
    fn of(provider: &Provider, script: &Script, index: usize) -> Self {
        let (trip, scripted) = (&script.trace.trips[index], &script.trips[index]);
        let same_model = scripted.recorded_model.is_priced_as(&scripted.model);
        let is_changed = |BilledAs { protocol, request, reply, is_borrowed, .. }: &BilledAs| {
            *is_borrowed
                || (*protocol, reply) != (trip.prompt.protocol, &trip.reply)
                || *request != script.request(index)
        };
        Self {
            policy: script.cache,
            usage_only: script.trace.usage_only,
            from_log: script.trace.agent.from_log && !script.trace.is_one_request(),
            has_usage: trip.usage.is_some() || trip.reply.error.is_some() || script.has_every_bill,
            is_free: script.has_every_bill && trip.usage.is_none() && trip.reply.error.is_none(),
            has_split: trip.usage.is_some_and(|usage| usage.plain_input() < usage.input),
            same_model,
            pinned: trip.billed_as.as_deref().is_some_and(is_changed),
            timed: provider.pacer.recorded_total(trip.timing, same_model).is_some(),
        }
    }
}

fn about_cache(model: &Model, case: Case) -> Option<String> {
    Some(match case {
        Case { policy: CachePolicy::Off, .. } => {
            "The prompt cache is off: all input is at the plain price.".into()
        }
        Case { usage_only: true, .. } => {
            "Traces without content keep their recorded cache reads and writes.".into()
        }
        Case { policy: CachePolicy::Modelled, .. }
        | Case { has_usage: false, .. }
        | Case { same_model: false, .. } => {
            let warm = if case.from_log { LUCK } else { "" };
            format!("{} {}. The cache starts empty.{warm}", model.name, model.cache)
        }
        Case { policy: CachePolicy::Reshaped, .. } => format!(
            "{} {}. A trip that kept its place in a derived trace keeps its recorded reads and writes.",
            model.name, model.cache
        ),
        Case { has_split: true, .. } | Case { pinned: true, .. } => {
            "Cache reads and writes are as recorded. In a changed request the same blocks are taken to be \
             cached; `modelled` shows where a change breaks the prefix, or makes it long enough to cache."
                .into()
        }
        _ => return None,
    })
}
