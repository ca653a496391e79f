//! What the calls of one account share: the cache they warm, the quota they spend and the slots they hold.

use std::sync::Mutex;
use std::time::Duration;

use toolfare_wire::Usage;

use super::slots::Slots;
use crate::batching::Batcher;
use crate::billing::{CacheUse, Count};
use crate::cache::{Lookup, Store};
use crate::provisioned::{Deployment, Wish};
use crate::quota::Quota;
use crate::shared::digest::digest;
use crate::{Answer, Basis, BucketState, Call, ConfigError, Pace, ProviderSettings, Rejection, lock};

/// Each part has its own lock, held for one step.
pub(crate) struct Account {
    cache: Mutex<Store>,
    /// How far the cache's clock is ahead, for clients that skip their recorded time.
    pub skipped: Mutex<Duration>,
    pub quota: Option<Quota>,
    pub deployment: Option<Deployment>,
    slots: Option<Mutex<Slots>>,
    pub server: Option<Mutex<Batcher>>,
}

impl Account {
    pub(crate) fn new(config: &ProviderSettings) -> Result<Self, ConfigError> {
        let (quota, slots) = (Quota::new(&config.quota)?, Slots::new(config)?.map(Mutex::new));
        let deployment = config.provisioned.as_ref().map(Deployment::new).transpose()?;
        let server = config.server.as_ref().map(|fleet| Batcher::new(fleet).into());
        Ok(Self { cache: Mutex::default(), skipped: Mutex::default(), quota, deployment, slots, server })
    }

    /// The usage with its cache split, the split's basis, and what to hand to `write_cache`.
    pub(crate) fn read_cache(&self, now: Duration, call: &Call<'_>, count: &Count) -> (Usage, Basis, Lookup) {
        match &count.cache {
            CacheUse::Settled(basis) | CacheUse::Warming(basis, _) => {
                (count.usage, *basis, Lookup::default())
            }
            CacheUse::Modelled(..) if self.server.is_some() => {
                (count.usage, Basis::Modelled, Lookup::default())
            }
            CacheUse::Modelled(plan, reads) => {
                let found = lock(&self.cache).look_up(now, owner(call), plan);
                (found.split.within(*reads, plan).applied_to(count.usage), Basis::Modelled, found)
            }
        }
    }

    /// What is written can be read from `visible_at`.
    pub(crate) fn write_cache(
        &self,
        now: Duration,
        visible_at: Duration,
        call: &Call<'_>,
        count: &Count,
        found: Lookup,
    ) {
        if let CacheUse::Modelled(plan, _) | CacheUse::Warming(_, plan) = &count.cache {
            lock(&self.cache).keep(now, visible_at, owner(call), plan, found);
        }
    }

    pub(crate) fn take_cache_of(&mut self, other: Self) {
        (self.cache, self.skipped, self.server) = (other.cache, other.skipped, other.server);
    }

    pub(crate) fn cache_overflowed(&self) -> bool {
        lock(&self.cache).overflowed
    }

    pub(crate) fn end_conversation(&self, call: &Call<'_>) {
        if let Some(owner) = owner(call) {
            lock(&self.cache).forget(owner);
        }
    }

    /// Notes in `answer` what the call took of the provisioned capacity and the quota.
    pub(crate) fn admit(
        &self,
        now: Duration,
        (call, wish): (&Call<'_>, Wish),
        count: &Count,
        answer: &mut Answer,
    ) -> Result<(), Rejection> {
        let mut buckets = Vec::new();
        let mut by_the_token =
            || self.admit_to_quota(now, call, count, &answer.bill.usage).map(|it| buckets = it);
        answer.cover = match &self.deployment {
            Some(deployment) => deployment.admit(now, (call, wish), &count.model, answer, by_the_token)?,
            None => by_the_token().map(|()| None)?,
        };
        answer.quota = buckets;
        Ok(())
    }

    fn admit_to_quota(
        &self,
        now: Duration,
        call: &Call<'_>,
        count: &Count,
        usage: &Usage,
    ) -> Result<Vec<BucketState>, Rejection> {
        let Some(quota) = &self.quota else { return Ok(Vec::new()) };
        quota
            .admit(now, &count.model, usage, call.request.settings.max_output_tokens)
            .map_err(|throttle| Rejection::throttled(call.protocol, &count.model.name, throttle))
    }

    /// `pace` after the wait for a slot.
    pub(crate) fn queue(&self, now: Duration, call: &Call<'_>, pace: Pace) -> Result<Pace, Rejection> {
        let Some(slots) = &self.slots else { return Ok(pace) };
        let queued = lock(slots).book(now, pace.done).ok_or_else(|| Rejection::queue_full(call.protocol))?;
        Ok(Pace { queued, ..pace.delayed(queued) })
    }
}

pub(super) fn owner(call: &Call<'_>) -> Option<u64> {
    call.place.map(|place| digest((place.trace, place.conversation)))
}
