//! The most that a live run may spend.

use std::cell::Cell;

use toolfare_wire::Usage;

use super::Target;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Spend {
    pub usd: f64,
    /// Input and output.
    pub tokens: f64,
}

impl Spend {
    pub(super) fn of(usage: &Usage, cost_usd: Option<f64>) -> Self {
        Self { usd: cost_usd.unwrap_or(0.0), tokens: usage.input as f64 + usage.output as f64 }
    }

    pub(super) fn max(self, other: Self) -> Self {
        Self { usd: self.usd.max(other.usd), tokens: self.tokens.max(other.tokens) }
    }
}

/// A request counts at its expected bill from when it is sent, and at its real one once that is known.
#[derive(Clone, Debug)]
pub(crate) struct Cap {
    most: Spend,
    committed: Cell<Spend>,
}

impl Cap {
    /// Each of `shards` may spend an equal part.
    pub(crate) fn new(max_cost: Option<f64>, max_tokens: Option<u64>, shards: u64) -> Self {
        let part = |whole: Option<f64>| whole.unwrap_or(f64::INFINITY) / shards as f64;
        let most = Spend { usd: part(max_cost), tokens: part(max_tokens.map(|tokens| tokens as f64)) };
        Self { most, committed: Cell::default() }
    }

    /// Only this machine may be loaded without a limit.
    pub(crate) fn allows(&self, target: &Target) -> Result<(), String> {
        match target.base.is_loopback() || self.most.usd.is_finite() || self.most.tokens.is_finite() {
            true => Ok(()),
            false => Err(format!(
                "{target} is not this machine, and may bill every request; give --max-cost or --max-tokens"
            )),
        }
    }

    /// Whether only a price can keep a run within it.
    pub(crate) fn needs_prices(&self) -> bool {
        self.most.usd.is_finite() && self.most.tokens.is_infinite()
    }

    pub(super) fn has_room(&self, expected: Spend) -> bool {
        let Spend { usd, tokens } = self.committed.get();
        usd + expected.usd <= self.most.usd && tokens + expected.tokens <= self.most.tokens
    }

    /// Commits to `expected` if there is room for it.
    pub(super) fn reserve(&self, expected: Spend) -> bool {
        let fits = self.has_room(expected);
        if fits {
            self.settle(Spend::default(), expected);
        }
        fits
    }

    pub(super) fn settle(&self, reserved: Spend, billed: Spend) {
        self.committed.update(|Spend { usd, tokens }| Spend {
            usd: usd - reserved.usd + billed.usd,
            tokens: tokens - reserved.tokens + billed.tokens,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_may_go_without_a_cap() {
        let allows =
            |url: &str, cost, tokens| Cap::new(cost, tokens, 1).allows(&url.parse().unwrap()).is_ok();
        assert!(allows("http://127.0.0.1:1", None, None));
        assert!(!allows("https://api.example", None, None));
        assert!(allows("https://api.example", Some(1.0), None));
        assert!(allows("https://api.example", None, Some(1)));
    }

    #[test]
    fn requests_in_flight_count_against_a_shards_part() {
        let (cap, tokens) = (Cap::new(None, Some(1000), 4), |tokens| Spend { usd: 1.0, tokens });
        assert_eq!([(); 3].map(|()| cap.reserve(tokens(100.0))), [true, true, false]);
        cap.settle(tokens(100.0), tokens(50.0));
        assert!(cap.reserve(tokens(100.0)));
        assert!(!cap.reserve(tokens(1.0)));
    }
}
