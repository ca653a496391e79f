//! How much of the units is in use, counted in each seller's way. Times are seconds.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::Claim;

/// A share of the capacity that absorbs rounding, so that an exact fit passes.
const SLACK: f64 = 1e-9;
/// The same for times, so that a trip that follows a reply finds that reply settled.
const INSTANT: f64 = 1e-6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Counting {
    /// Use drains steadily, and any request is admitted until it has reached the capacity.
    UntilFull,
    /// Use drains steadily, and a request must fit.
    Draining,
    /// A request must fit beside those of the last window, and what those under way still hold.
    Sliding,
    /// A request must fit in the window that the clock is in.
    Clocked,
}

pub struct Meter {
    pools: Vec<Pool>,
    /// What is left pays for a part of a request.
    splits_requests: bool,
}

/// Why a request found no room.
#[derive(Clone, Copy, Debug)]
pub struct Full {
    pub(crate) capacity: f64,
    pub(crate) used: f64,
    pub(crate) requested: f64,
    /// `None` if it can never fit.
    pub(crate) wait: Option<f64>,
}

impl Meter {
    pub(super) fn new(pools: impl IntoIterator<Item = Pool>, splits_requests: bool) -> Self {
        Self { pools: pools.into_iter().collect(), splits_requests }
    }

    /// The share of a request that there is room for. It takes nothing yet.
    pub fn room(&mut self, now: f64, claim: &Claim) -> Result<f64, Full> {
        self.pools.iter_mut().for_each(|pool| pool.advance(now));
        match self.pools.iter().find_map(|pool| pool.refusal(claim)) {
            None => Ok(1.0),
            Some(Full { capacity, used, requested, .. })
                if self.splits_requests && used < capacity * (1.0 - SLACK) =>
            {
                Ok((capacity - used) / requested)
            }
            Some(full) => Err(full),
        }
    }

    /// Takes the request that [`Self::room`] was just asked about, whose reply `lasts` so long.
    pub fn take(&mut self, claim: &Claim, lasts: f64) {
        self.pools.iter_mut().for_each(|pool| pool.take(claim, lasts));
    }
}

pub(super) struct Pool {
    counting: Counting,
    /// Which of a claim's amounts it counts.
    side: usize,
    capacity: f64,
    window: f64,
    used: f64,
    as_of: f64,
    /// When each reply under way ends, and what `used` then changes by. Both are the bits of floats, which
    /// sort as times do.
    corrections: BinaryHeap<Reverse<(u64, u64)>>,
    /// When each request leaves a sliding window, and what it took.
    recent: VecDeque<(f64, f64)>,
}

impl Pool {
    pub(super) fn new(counting: Counting, side: usize, capacity: f64, window: f64) -> Self {
        let (corrections, recent) = Default::default();
        Self { counting, side, capacity, window, used: 0.0, as_of: 0.0, corrections, recent }
    }

    /// Calls from several threads may be a little out of order; time never runs backwards here.
    fn advance(&mut self, now: f64) {
        let now = now.max(self.as_of);
        let by = (now + INSTANT).to_bits();
        while let Some(&Reverse((at, change))) = self.corrections.peek().filter(|it| it.0.0 <= by) {
            self.corrections.pop();
            self.pass_time(f64::from_bits(at).min(now));
            self.used += f64::from_bits(change);
        }
        self.pass_time(now);
    }

    fn pass_time(&mut self, now: f64) {
        match self.counting {
            Counting::UntilFull | Counting::Draining => {
                self.used = (self.used - (now - self.as_of) * self.capacity / self.window).max(0.0);
            }
            Counting::Sliding => {
                while let Some((_, took)) = self.recent.pop_front_if(|(leaves, _)| *leaves <= now + INSTANT) {
                    self.used -= took;
                }
            }
            Counting::Clocked if (now / self.window).floor() > (self.as_of / self.window).floor() => {
                self.used = 0.0
            }
            Counting::Clocked => {}
        }
        self.as_of = now;
    }

    /// What a claim holds here at first, and what it settles to.
    fn amounts(&self, claim: &Claim) -> (f64, f64) {
        let takes = claim.takes[self.side];
        (if self.side == 0 && self.counting != Counting::Clocked { claim.holds } else { takes }, takes)
    }

    fn refusal(&self, claim: &Claim) -> Option<Full> {
        let (Self { capacity, used, window, as_of, .. }, (requested, _)) = (self, self.amounts(claim));
        let needed = if self.counting == Counting::UntilFull { 0.0 } else { requested };
        let over = used + needed - capacity;
        (over > SLACK * capacity).then(|| {
            let wait = match self.counting {
                Counting::UntilFull | Counting::Draining => over / capacity * window,
                Counting::Sliding => self.recent.front().map_or(*window, |(leaves, _)| leaves - as_of),
                Counting::Clocked => window - as_of % window,
            };
            Full { capacity: *capacity, used: *used, requested, wait: (needed <= *capacity).then_some(wait) }
        })
    }

    fn take(&mut self, claim: &Claim, lasts: f64) {
        let (holds, takes) = self.amounts(claim);
        self.used += holds;
        if self.counting == Counting::Sliding {
            self.recent.push_back((self.as_of + self.window, takes));
        }
        if holds != takes {
            // A window cannot give back more than it was given, so a longer reply is settled as it leaves.
            let lasts = if self.counting == Counting::Sliding { lasts.min(self.window) } else { lasts };
            self.corrections.push(Reverse(((self.as_of + lasts).to_bits(), (takes - holds).to_bits())));
        }
    }
}
