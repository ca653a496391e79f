//! Counts one request and its reply, from the recorded bill where there is one.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use toolfare_fixtures::BilledAs;
use toolfare_wire::{CacheMark, MarkAt, Part, Protocol, Request, Usage};

use crate::Basis;
use crate::cache::{self, Plan, Sections, Split};
use crate::model::Model;
use crate::tokens::{self, Estimate};
use crate::unchanged::{same_parts, same_prompt};

/// A recorded exchange, from which a changed one is billed by the difference.
pub(crate) struct Anchor {
    pub exchange: Arc<BilledAs>,
    pub model: Arc<Model>,
    pub usage: Option<Usage>,
    /// Not needed until something changes, so an unchanged run loads no tokenizer.
    estimate: OnceLock<Estimate>,
}

impl Anchor {
    pub(crate) fn new(exchange: Arc<BilledAs>, model: Arc<Model>, usage: Option<Usage>) -> Self {
        Self { exchange, model, usage, estimate: OnceLock::new() }
    }

    fn estimate(&self) -> &Estimate {
        self.estimate.get_or_init(|| estimate(self.exchange.protocol, &self.model, &self.exchange.request))
    }

    pub(crate) fn is_model(&self, model: &Model) -> bool {
        self.model.quote.id == model.quote.id
    }
}

/// All that follows from a request alone, whenever it arrives.
pub(crate) struct Count {
    pub model: Arc<Model>,
    /// With the recorded cache split, if that still applies.
    pub usage: Usage,
    pub input_basis: Basis,
    pub output_basis: Basis,
    pub cache: CacheUse,
    pub same_model: bool,
    pub same_request: bool,
    pub same_reply: bool,
}

pub(crate) enum CacheUse {
    /// `usage` holds the split.
    Settled(Basis),
    /// The store decides the split.
    Modelled(Plan),
    /// `usage` holds the split, but a later trip may be modelled and read what this one writes.
    Warming(Basis, Plan),
}

/// What is to be done about the cache for one trip.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum CachePolicy {
    Recorded,
    /// As recorded, in a trace where some trips have no recorded split.
    PartlyRecorded,
    /// In a derived trace, a recorded split holds only for a trip that kept its place and used the cache.
    Reshaped,
    Modelled,
    Off,
}

/// A request as it was sent, and the model that is billed for it.
pub(crate) struct Sent<'a> {
    protocol: Protocol,
    request: &'a Request,
    model: Arc<Model>,
    estimate: OnceLock<Estimate>,
}

impl<'a> Sent<'a> {
    pub(crate) fn new(protocol: Protocol, request: &'a Request, model: Arc<Model>) -> Self {
        Self { protocol, request, model, estimate: OnceLock::new() }
    }

    /// Counts the request, answered with `output` generated tokens.
    pub(crate) fn generated(self, output: u64, policy: CachePolicy) -> Count {
        let mut usage = Usage { input: self.estimate().total(), output, ..Usage::default() };
        let cache = match usage.input < self.model.cache.minimum() {
            true => CacheUse::Settled(Basis::Recorded),
            false => self.cache_use(policy, None, &mut usage),
        };
        Count { input_basis: Basis::Recounted, cache, ..Count::modelled(self.model, usage) }
    }

    /// Counts the request, answered with `reply`. `recorded` is the usage to start from.
    pub(crate) fn replayed(
        self,
        anchor: &Anchor,
        recorded: Option<Usage>,
        reply: &[Part],
        policy: CachePolicy,
    ) -> Count {
        let same_model = anchor.is_model(&self.model);
        let same_protocol = self.protocol == anchor.exchange.protocol;
        let same_request = same_model && same_protocol && same_prompt(&anchor.exchange.request, self.request);
        let is_own = !anchor.exchange.is_borrowed;
        let same_reply = is_own && same_model && same_parts(&anchor.exchange.reply.parts, reply);
        let same_family = same_model || anchor.model.family == self.model.family;
        let comparable = |_: &Usage| same_family;
        let (input, input_basis) = match recorded.filter(comparable) {
            Some(billed) if same_request => (billed.input, Basis::Recorded),
            Some(billed) => (
                tokens::anchored(billed.input, anchor.estimate().total(), self.estimate().total()),
                Basis::Recounted,
            ),
            None => (self.estimate().total(), Basis::Recounted),
        };
        let written = || {
            let reply = if same_family { Cow::Borrowed(reply) } else { reply.iter().map(unsealed).collect() };
            tokens::estimate_output(self.protocol, &self.model.counted_as, &reply)
        };
        let billed_output = anchor.usage.filter(|billed| is_own && comparable(billed));
        let (output, output_basis) = match billed_output {
            Some(billed) if same_reply => (billed.output, Basis::Recorded),
            Some(billed) => {
                let BilledAs { protocol, reply, .. } = &*anchor.exchange;
                let was = tokens::estimate_output(*protocol, &anchor.model.counted_as, &reply.parts);
                (tokens::anchored(billed.output, was, written()), Basis::Recounted)
            }
            None => (written(), Basis::Recounted),
        };
        let reasoning = billed_output
            .map_or(0, |billed| if same_reply { billed.reasoning } else { billed.reasoning.min(output) });
        let mut usage = Usage { input, output, reasoning, ..Usage::default() };
        let same_caching = same_model && same_cache_requests(&anchor.exchange.request, self.request);
        let split = recorded
            .filter(|_| same_caching)
            .map(|billed| self.carried(anchor, &billed, input, same_request));
        let policy = match policy {
            CachePolicy::Recorded if !same_request => CachePolicy::PartlyRecorded,
            CachePolicy::Reshaped => {
                let kept_place = anchor.exchange.request.messages.len() == self.request.messages.len();
                let used_cache = split.is_some_and(|(split, _)| split != Split::default());
                let holds = same_request || (kept_place && used_cache);
                if holds { CachePolicy::PartlyRecorded } else { CachePolicy::Modelled }
            }
            policy => policy,
        };
        let lost_its_split = !same_caching && recorded.is_some_and(|it| Split::of(&it) != Split::default());
        let cache = match self.cache_use(policy, split, &mut usage) {
            CacheUse::Settled(_) if lost_its_split => CacheUse::Settled(Basis::Modelled),
            cache => cache,
        };
        // Another model would not have written the same reply.
        let output_basis = if same_model { output_basis } else { Basis::Modelled };
        Count {
            model: self.model,
            usage,
            input_basis,
            output_basis,
            cache,
            same_model,
            same_request,
            same_reply,
        }
    }

    fn estimate(&self) -> &Estimate {
        self.estimate.get_or_init(|| estimate(self.protocol, &self.model, self.request))
    }

    fn carried(&self, anchor: &Anchor, billed: &Usage, input: u64, same_request: bool) -> (Split, Basis) {
        let split = Split::of(billed);
        if same_request || split == Split::default() {
            return (split, Basis::Recorded);
        }
        let recorded = Sections::of(&anchor.exchange.request, anchor.estimate(), billed.input);
        let sent = Sections::of(self.request, self.estimate(), input);
        (cache::carry_over(split, &recorded, &sent), Basis::Modelled)
    }

    fn cache_use(
        &self,
        policy: CachePolicy,
        recorded: Option<(Split, Basis)>,
        usage: &mut Usage,
    ) -> CacheUse {
        let input = usage.input;
        let plan =
            || cache::plan(self.model.cache, &self.model.quote.id, self.request, self.estimate(), input);
        match (policy, recorded) {
            (CachePolicy::Off, Some((split, _))) if split != Split::default() => {
                CacheUse::Settled(Basis::Modelled)
            }
            (CachePolicy::Off, _) => CacheUse::Settled(Basis::Recorded),
            (CachePolicy::Recorded, Some((split, basis))) => {
                *usage = split.applied_to(*usage);
                CacheUse::Settled(basis)
            }
            (CachePolicy::PartlyRecorded, Some((split, basis))) => {
                *usage = split.applied_to(*usage);
                CacheUse::Warming(basis, plan())
            }
            _ => match plan() {
                // Too short to cache, or not marked: the split is certain, unless the recording disagrees.
                plan if plan.writes.is_empty()
                    && recorded.is_none_or(|(split, _)| split == Split::default()) =>
                {
                    CacheUse::Settled(Basis::Recorded)
                }
                plan => CacheUse::Modelled(plan),
            },
        }
    }
}

impl Count {
    pub(crate) fn modelled(model: Arc<Model>, usage: Usage) -> Self {
        Self {
            model,
            usage,
            input_basis: Basis::Modelled,
            output_basis: Basis::Modelled,
            cache: CacheUse::Settled(Basis::Recorded),
            same_model: false,
            same_request: false,
            same_reply: false,
        }
    }

    /// The recorded usage as it stands, for a trip that cannot be recounted.
    pub(crate) fn as_recorded(anchor: &Anchor, model: Arc<Model>, usage: Usage, policy: CachePolicy) -> Self {
        let same = anchor.is_model(&model);
        let basis = if same { Basis::Recorded } else { Basis::Modelled };
        let uncached = Split::default().applied_to(usage);
        let (usage, cache_basis) = match policy {
            CachePolicy::Off if uncached != usage => (uncached, Basis::Modelled),
            _ => (usage, basis),
        };
        Self {
            model,
            usage,
            input_basis: basis,
            output_basis: basis,
            cache: CacheUse::Settled(cache_basis),
            same_model: same,
            same_request: same,
            same_reply: same,
        }
    }
}

/// The estimate for the model that is billed, which a request may know by another name.
fn estimate(protocol: Protocol, model: &Model, request: &Request) -> Estimate {
    let mut request = Cow::Borrowed(request);
    if request.model != model.counted_as {
        request.to_mut().model = model.counted_as.clone();
    }
    tokens::estimate(protocol, &request)
}

/// Without the signature that stands for hidden reasoning, which another family of models does not share.
fn unsealed(part: &Part) -> Part {
    let mut part = part.clone();
    match &mut part {
        Part::Reasoning(reasoning) => reasoning.signature = None,
        Part::Call(call) => call.signature = None,
        _ => {}
    }
    part
}

fn same_cache_requests(a: &Request, b: &Request) -> bool {
    // A mark on the last tool or system block is the same mark when more come before it.
    let is_on_last = |request: &Request, mark: &CacheMark| match mark.at {
        MarkAt::Tool(index) => (index + 1 == request.tools.len(), false),
        MarkAt::System(index) => (false, index + 1 == request.system.len()),
        _ => (false, false),
    };
    let same_mark = |(ours, theirs): (&CacheMark, &CacheMark)| {
        let last = is_on_last(a, ours);
        ours.ttl_seconds == theirs.ttl_seconds
            && (ours.at == theirs.at || (last != (false, false) && last == is_on_last(b, theirs)))
    };
    a.cache_marks.len() == b.cache_marks.len()
        && a.cache_marks.iter().zip(&b.cache_marks).all(same_mark)
        && a.settings.cache_ttl_seconds == b.settings.cache_ttl_seconds
        && a.settings.cache_marks_only == b.settings.cache_marks_only
}
