//! The price list bundled with genai-prices.
//!
//! That crate prices one call at a time, matching names on each, and does not show its rates. They
//! are read off once for each model by pricing a few made-up calls.

use std::sync::{LazyLock, Mutex};
use std::time::{Duration, SystemTime};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, UsageKey};
use jiff::Timestamp;

use super::{Rates, Tariff};
use crate::lock;
use crate::shared::digest::{DigestMap, digest};

pub(super) const VERSION: &str = "0.2.1";
/// Prices change with the date, and results must not.
pub(super) const DATE: &str = "2026-12-25";

/// Longer than any prompt that a rate depends on.
const LONGEST_PROMPT: u64 = 1 << 21;
const REMEMBERED_MODELS: usize = 4096;
/// OpenAI's 12-hour cache write as a multiple of the input rate. The list does not carry it.
const OPENAI_LONG_WRITE: f64 = 2.5;

#[derive(Clone)]
pub(super) struct Listing {
    pub provider: String,
    pub model: String,
    pub context_window: Option<u64>,
    pub tariff: Tariff,
}

/// The model's price at `host` where that host has a list, and otherwise its maker's.
pub(super) fn find(host: Option<&str>, model: &str) -> Option<Listing> {
    static FOUND: LazyLock<Mutex<DigestMap<Option<Listing>>>> = LazyLock::new(Mutex::default);
    let key = digest((host, model));
    if let Some(listing) = lock(&FOUND).get(&key) {
        return listing.clone();
    }
    let listing = look_up(host, model);
    let mut found = lock(&FOUND);
    if found.len() < REMEMBERED_MODELS {
        found.insert(key, listing.clone());
    }
    listing
}

/// A listed model whose name is nearly `model`.
pub(super) fn nearest(model: &str) -> Option<&'static str> {
    let wanted = model.to_lowercase();
    let listed = Calculator::bundled().providers().flat_map(|provider| provider.models());
    let mut near: Vec<_> = listed
        .map(|listed| (strsim::normalized_damerau_levenshtein(&wanted, listed.id()), listed.id()))
        .filter(|&(likeness, id)| likeness >= 0.75 && id != wanted)
        .collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    near.into_iter().map(|(_, id)| id).find(|id| find(None, id).is_some())
}

fn look_up(host: Option<&str>, model: &str) -> Option<Listing> {
    let calculator = Calculator::bundled();
    let url = host.map(|host| format!("https://{host}/"));
    let seller = url.and_then(|url| calculator.find_provider(None, Some(&url)).ok().flatten());
    let noon: Timestamp = format!("{DATE}T12:00:00Z").parse().ok()?;
    let probe = Probe {
        // This name makes the crate go by the model's name, with or without a `maker/` before it.
        provider: seller.map_or("litellm", |seller| seller.id()),
        model: model.strip_prefix("models/").unwrap_or(model),
        at: SystemTime::UNIX_EPOCH + Duration::from_secs(noon.as_second().unsigned_abs()),
    };
    let PriceCalculation { provider_id: provider, model_id, .. } = probe.price(&[])?;
    let mut bands = vec![(0, probe.rates(1)?)];
    probe.find_bands((1, bands[0].1), (LONGEST_PROMPT, probe.rates(LONGEST_PROMPT)?), &mut bands)?;
    // The list leaves a model's rates empty both where it is free and where they are not known.
    if bands[0].1.input + bands[0].1.output == 0.0 && !model.ends_with(":free") {
        return None;
    }
    for (_, rates) in &mut bands {
        if provider == "openai" && rates.cache_write > rates.input {
            rates.cache_write_long = rates.input * OPENAI_LONG_WRITE;
        }
    }
    let mut sellers: Vec<_> = calculator.providers().collect();
    sellers.sort_by_key(|seller| seller.id() != provider);
    let mut entries = sellers.into_iter().flat_map(|seller| seller.models());
    let context_window =
        entries.find(|entry| entry.id() == model_id).and_then(|entry| entry.context_window());
    Some(Listing { provider, model: model_id, context_window, tariff: Tariff { bands } })
}

struct Probe<'a> {
    provider: &'a str,
    model: &'a str,
    at: SystemTime,
}

impl Probe<'_> {
    fn price(&self, counts: &[(UsageKey, u64)]) -> Option<PriceCalculation> {
        let mut usage = genai_prices::Usage::new();
        for (key, count) in counts {
            usage.insert(key.clone(), *count as f64);
        }
        let request = PriceRequest::new(self.model, &usage).with_provider_id(self.provider);
        Calculator::bundled().calculate(&request.with_timestamp(self.at)).ok()
    }

    /// The rates for a prompt of `size` tokens.
    fn rates(&self, size: u64) -> Option<Rates> {
        // Rounding takes off the error of dividing, so that equal rates compare equal.
        let per_million = |dollars: f64| (dollars / size as f64 * 1e14).round() / 1e8;
        let price = |keys: &[UsageKey]| {
            let keys = keys.iter().cloned().chain([UsageKey::INPUT_TOKENS]);
            self.price(&keys.map(|key| (key, size)).collect::<Vec<_>>())
        };
        let plain = price(&[UsageKey::OUTPUT_TOKENS])?;
        let thought = price(&[UsageKey::OUTPUT_TOKENS, UsageKey::OUTPUT_REASONING_TOKENS])?;
        let long = price(&[UsageKey::CACHE_WRITE_TOKENS, UsageKey::CACHE_WRITE_1H_TOKENS])?;
        Some(Rates {
            request: self.price(&[])?.total_price,
            input: per_million(plain.input_price),
            cache_read: per_million(price(&[UsageKey::CACHE_READ_TOKENS])?.input_price),
            cache_write: per_million(price(&[UsageKey::CACHE_WRITE_TOKENS])?.input_price),
            cache_write_long: per_million(long.input_price),
            output: per_million(plain.output_price),
            reasoning: per_million(thought.output_price),
        })
    }

    /// Bisects for the sizes between `low` and `high` at which the rates change.
    fn find_bands(&self, low: (u64, Rates), high: (u64, Rates), bands: &mut Vec<(u64, Rates)>) -> Option<()> {
        let key = |rates: Rates| [rates.input, rates.cache_read, rates.cache_write, rates.output];
        if key(low.1).iter().zip(key(high.1)).all(|(a, b)| (a - b).abs() < 1e-7) {
            return Some(());
        }
        if high.0 - low.0 == 1 {
            bands.push(high);
            return Some(());
        }
        let size = low.0.midpoint(high.0);
        let middle = (size, self.rates(size)?);
        self.find_bands(low, middle, bands)?;
        self.find_bands(middle, high, bands)
    }
}
