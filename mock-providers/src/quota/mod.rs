//! Rate limits, charged by each provider's own rules.

mod bucket;
mod config;
mod tiers;

use std::sync::Mutex;
use std::time::Duration;

pub use toolfare_results::QuotaLimit as Limit;
use toolfare_wire::{self as wire, Protocol, Usage};

use self::bucket::Bucket;
pub use self::bucket::BucketState;
pub use self::config::{QuotaConfig, QuotaRules};
pub use self::tiers::Tier;
use crate::billing::model::Model;
use crate::shared::digest::DigestMap;
use crate::{ConfigError, lock};

/// A client can name any number of models; past this, new ones share one allowance.
const SEPARATE_MODELS: usize = 1024;

pub(crate) struct Quota {
    config: QuotaConfig,
    tier: Option<&'static Tier>,
    by_model: Mutex<DigestMap<Allowance>>,
}

/// One model's buckets.
struct Allowance {
    rules: QuotaRules,
    counts_cache_reads: bool,
    buckets: Vec<Bucket>,
}

/// Why a call was not admitted.
pub(crate) struct Throttle {
    pub limit: Limit,
    pub capacity: u64,
    pub used: u64,
    pub requested: u64,
    /// `None` when the request is larger than the bucket, and can never pass.
    pub wait: Option<Duration>,
    pub state: Vec<BucketState>,
}

/// What a call needs of one bucket to be admitted, and what it then takes.
#[derive(Clone, Copy)]
struct Charge {
    needs: u64,
    takes: u64,
}

impl Quota {
    /// `None` when nothing is limited.
    pub(crate) fn new(config: &QuotaConfig) -> Result<Option<Self>, ConfigError> {
        let tier = config.check()?;
        Ok(config.is_limited().then(|| Self { config: config.clone(), tier, by_model: Mutex::default() }))
    }

    /// `max_output` is the request's own limit on its reply.
    pub(crate) fn admit(
        &self,
        now: Duration,
        model: &Model,
        usage: &Usage,
        max_output: Option<u64>,
    ) -> Result<Vec<BucketState>, Throttle> {
        let mut by_model = lock(&self.by_model);
        let key = model.quote.id.digest();
        let key = if by_model.len() < SEPARATE_MODELS || by_model.contains_key(&key) { key } else { 0 };
        by_model.entry(key).or_insert_with(|| self.allowance(model)).admit(now, usage, max_output)
    }

    fn allowance(&self, model: &Model) -> Allowance {
        let row = self.tier.map(|tier| tier.row(&model.quote.id).0);
        let buckets = Limit::ALL.into_iter().filter_map(|limit| {
            let capacity = self.config.limit(limit).or_else(|| row?.limit(limit))?;
            Some(Bucket::new(limit, capacity, self.config.other_traffic))
        });
        let rules = self
            .config
            .rules
            .or(self.tier.map(|tier| tier.rules))
            .unwrap_or(QuotaRules::of(model.parsed.rules_of));
        let haiku_3_5 = model.parsed.has("haiku") && model.parsed.version == (3, 5);
        let counts_cache_reads =
            self.config.count_cache_reads.unwrap_or(rules != QuotaRules::Anthropic || haiku_3_5);
        Allowance { rules, counts_cache_reads, buckets: buckets.collect() }
    }

    pub(crate) fn limits(&self, model: &Model) -> Vec<(Limit, u64)> {
        self.allowance(model).buckets.iter().map(|bucket| (bucket.limit, bucket.capacity)).collect()
    }

    pub(crate) fn describe(&self, model: &Model) -> String {
        let Allowance { rules, counts_cache_reads, buckets } = self.allowance(model);
        let limits: Vec<_> =
            buckets.iter().map(|it| format!("{} {}", it.capacity, it.limit.label())).collect();
        let mut text = format!("{} may use {}", model.name, limits.join(", "));
        if let Some(tier) = self.tier {
            text += &match tier.row(&model.quote.id) {
                (_, true) => format!(" (from {} as of {})", tier.name, tier.as_of),
                (row, false) => format!(
                    " (from {} as of {}, which has no figures for it, so those of {} stand in)",
                    tier.name, tier.as_of, row.model
                ),
            };
        }
        text += if counts_cache_reads { ". Cache reads count." } else { ". Cache reads do not count." };
        if rules == QuotaRules::OpenAi {
            text += " A request takes the greater of its input and its output limit.";
        }
        if self.config.other_traffic > 0.0 {
            text += &format!(" Other traffic takes {:.0}% of each limit.", 100.0 * self.config.other_traffic);
        }
        text
    }
}

/// The limit that a protocol's headers mean by `quota`, and what its provider takes from it for a call.
pub fn charge_at(
    protocol: Protocol,
    quota: wire::Quota,
    usage: &Usage,
    max_output: Option<u64>,
) -> (Limit, u64) {
    let is_anthropic = protocol == Protocol::Anthropic;
    let limit = match quota {
        wire::Quota::Requests => Limit::Rpm,
        wire::Quota::DailyRequests => Limit::Rpd,
        wire::Quota::InputTokens if is_anthropic => Limit::InputTpm,
        wire::Quota::InputTokens => Limit::Tpm,
        wire::Quota::OutputTokens => Limit::OutputTpm,
    };
    let rules = if is_anthropic { QuotaRules::Anthropic } else { QuotaRules::OpenAi };
    let allowance = Allowance { rules, counts_cache_reads: !is_anthropic, buckets: Vec::new() };
    (limit, allowance.charge(limit, usage, max_output).takes)
}

impl Allowance {
    fn admit(
        &mut self,
        now: Duration,
        usage: &Usage,
        max_output: Option<u64>,
    ) -> Result<Vec<BucketState>, Throttle> {
        self.buckets.iter_mut().for_each(|bucket| bucket.refill(now));
        let throttle = self.throttle(usage, max_output);
        let refused_for_tokens = throttle.as_ref().is_some_and(|it| !it.limit.counts_requests());
        let mut state = Vec::with_capacity(self.buckets.len());
        for index in 0..self.buckets.len() {
            let bucket = &self.buckets[index];
            let failure_counts = refused_for_tokens
                && self.rules == QuotaRules::OpenAi
                && bucket.limit.counts_requests()
                && bucket.wait_for(1).is_none();
            let charge = self.charge(bucket.limit, usage, max_output);
            let charged = if throttle.is_none() || failure_counts { charge.takes } else { 0 };
            self.buckets[index].take(charged);
            state.push(self.buckets[index].state(charged));
        }
        match throttle {
            Some(throttle) => Err(Throttle { state, ..throttle }),
            None => Ok(state),
        }
    }

    /// The bucket that would keep the call waiting longest.
    fn throttle(&self, usage: &Usage, max_output: Option<u64>) -> Option<Throttle> {
        let refusals = self.buckets.iter().filter_map(|bucket| {
            let (limit, capacity) = (bucket.limit, bucket.capacity);
            let requested = self.charge(limit, usage, max_output).needs;
            let wait = if requested > capacity { None } else { Some(bucket.wait_for(requested)?) };
            Some(Throttle { limit, capacity, used: bucket.used(), requested, wait, state: Vec::new() })
        });
        refusals.max_by_key(|throttle| throttle.wait.unwrap_or(Duration::MAX))
    }

    fn charge(&self, limit: Limit, usage: &Usage, max_output: Option<u64>) -> Charge {
        let exempt = if self.counts_cache_reads { 0 } else { usage.cache_read };
        let input = usage.input.saturating_sub(exempt);
        let up_front = |amount| Charge { needs: amount, takes: amount };
        match limit {
            Limit::Rpm | Limit::Rpd => up_front(1),
            Limit::InputTpm => up_front(input),
            Limit::Tpm if self.rules == QuotaRules::OpenAi => up_front(input.max(max_output.unwrap_or(0))),
            // The provider does not know the reply's length until it has been written.
            Limit::Tpm => Charge { needs: input, takes: input.saturating_add(usage.output) },
            Limit::OutputTpm => Charge { needs: 1, takes: usage.output },
        }
    }
}
