//! The provisioned capacity to buy.
//!
//! Conversations are played once with no limit. Copies of their requests then go through the provider's own
//! meter at each size, which takes a small part of the time that simulating them would.

mod sample;
mod timeline;
mod traffic;

use rayon::prelude::*;
use toolfare_mock_providers::{CapacityKind, MINUTES_A_MONTH, Offer, ProviderSettings, Provisioned};
use toolfare_reports::format::{number, percent};
use toolfare_results::Assumption;
use toolfare_results::plan::{Purchase, Size, VariantPlan};

pub(super) use self::sample::claim;
use self::sample::{Request, mean};
use self::traffic::Asked;
use super::footprint::tidy;
use super::planner::Planner;
use crate::failure::Failure;

/// The sizes that draw the curve.
const STEPS: i32 = 10;
/// The answer is within this share of the next size tried, or one step of those on sale.
const PRECISION: f64 = 0.005;

/// Adds the purchase to `plan`, and gives its warnings.
pub(super) fn add_to(
    plan: &mut VariantPlan,
    planner: &Planner<'_>,
    config: &ProviderSettings,
) -> Result<Vec<String>, Failure> {
    let Some(set) = &config.provisioned else { return Ok(Vec::new()) };
    let mut calm = config.unlimited();
    calm.provisioned = Some(set.without_units());
    let (offer, asked) = Asked::of(planner, &calm, set.size())?;
    let sizer = Sizer::new(&offer, &asked, planner.goal.completion)?;
    let purchase = sizer.purchase(set);

    let key = "provider.provisioned";
    let method = "Units are sized on requests sent as if none were refused or retried.";
    let text = format!("{} {method}", Offer::new(set, &offer.model_name)?.describe());
    plan.assumptions.retain(|assumption| !assumption.key.starts_with(key));
    plan.assumptions.push(Assumption { key: key.into(), text });
    let warnings = sizer.warnings(&purchase, set);
    plan.provisioned = Some(purchase);
    Ok(warnings)
}

struct Sizer<'a> {
    offer: &'a Offer,
    asked: &'a Asked,
    completion: f64,
    /// Input and output units.
    mean_need: [f64; 2],
    peak_need: [f64; 2],
    /// US dollars a month; `None` when the model has no price.
    per_token: Option<f64>,
}

impl<'a> Sizer<'a> {
    fn new(offer: &'a Offer, asked: &'a Asked, completion: f64) -> Result<Self, Failure> {
        let is_priced = asked.sample.iter().flat_map(|it| &it.requests).all(|it| it.cost_usd.is_some());
        if !is_priced && offer.kind == CapacityKind::OpenaiReserved {
            let model = &offer.model_name;
            return Err(Failure::Input(format!(
                "a reserve is drawn at list prices; set provider.prices for {model}"
            )));
        }
        let per_token = is_priced.then(|| asked.a_month(|it| it.cost_usd.unwrap_or(0.0)));
        let (mean_need, peak_need) =
            (offer.units_for(asked.mean_tokens()), offer.units_for(asked.peak_tokens));
        Ok(Self { offer, asked, completion, mean_need, peak_need, per_token })
    }

    /// The size on sale with these input units, and output units in the proportion that the peak has.
    fn on_sale(&self, units: f64) -> [f64; 2] {
        let [for_peak, units] = [self.peak_need[0], units].map(|units| self.offer.on_sale([units, 0.0])[0]);
        self.offer.on_sale([units, self.peak_need[1] * units / for_peak])
    }

    fn try_size(&self, units: [f64; 2]) -> Size {
        let (offer, excess) = (self.offer, self.asked.timeline.excess(self.offer.meter(units)));
        let (spilled, refused) =
            if offer.config.spills() { (excess.requests, 0.0) } else { (0.0, excess.requests) };
        let by_the_token = match (offer.is_bought(), offer.config.spills()) {
            (false, _) => self.per_token,
            (true, true) => self.per_token.map(|usd| usd * excess.cost),
            (true, false) => Some(0.0),
        };
        let all_tokens = self.asked.a_month(|it| it.claim.takes[0]) / MINUTES_A_MONTH;
        Size {
            units: units[0],
            output_units: offer.kind.sells_output_apart().then_some(units[1]),
            utilisation: tidy(offer.units_for([all_tokens * (1.0 - excess.tokens), 0.0])[0] / units[0]),
            spilled,
            refused,
            unhindered: 1.0 - excess.conversations,
            units_monthly_usd: offer.price(units).map(tidy),
            monthly_usd: offer.price(units).zip(by_the_token).map(|(units, tokens)| tidy(units + tokens)),
        }
    }

    /// Adds those of `units` that `sizes` lacks. `false` if it has them all.
    fn try_all(&self, sizes: &mut Vec<Size>, units: impl IntoIterator<Item = f64>) -> bool {
        let mut new = Vec::from_iter(units.into_iter().map(|units| self.on_sale(units)));
        new.sort_by(|a, b| a[0].total_cmp(&b[0]));
        new.dedup();
        new.retain(|units| sizes.iter().all(|size| size.units != units[0]));
        sizes.par_extend(new.par_iter().map(|units| self.try_size(*units)));
        sizes.sort_by(|a, b| a.units.total_cmp(&b.units));
        !new.is_empty()
    }

    /// A lasting peak must fit too, or the retries would pile up.
    fn is_enough(&self, size: &Size) -> bool {
        let carries_peak = self.asked.peak_rate.is_none() || size.units >= self.on_sale(self.peak_need[0])[0];
        carries_peak && size.unhindered >= self.completion
    }

    fn best(&self, sizes: &[Size]) -> usize {
        let bills = sizes.iter().enumerate().filter_map(|(index, size)| Some((index, size.monthly_usd?)));
        let cheapest = bills.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| self.offer.config.spills());
        let smallest = || sizes.iter().position(|size| self.is_enough(size));
        cheapest.map(|(index, _)| index).or_else(smallest).unwrap_or(sizes.len() - 1)
    }

    fn search(&self) -> Vec<Size> {
        let (mut sizes, mut top) = (Vec::new(), self.on_sale(self.peak_need[0])[0]);
        // Ends, since some size has room for every request at once.
        while self.try_all(&mut sizes, [top]) && !sizes.iter().any(|size| self.is_enough(size)) {
            top *= 2.0;
        }
        let low = self.on_sale(self.mean_need[0] / 4.0)[0];
        let steps = (0..=STEPS).map(|step| low * (1.25 * top / low).powf(f64::from(step) / f64::from(STEPS)));
        self.try_all(
            &mut sizes,
            steps.chain([0.0]).chain(self.offer.last_sizes_of_windows().filter(|it| *it < top)),
        );
        loop {
            let best = self.best(&sizes);
            let around = sizes[best.saturating_sub(1)..(best + 2).min(sizes.len())].windows(2);
            let gaps =
                around.map(|pair| (pair[0].units, pair[1].units)).filter(|(a, b)| b - a > PRECISION * b);
            let between = Vec::from_iter(gaps.map(|(a, b)| (a + b) / 2.0));
            if !self.try_all(&mut sizes, between) {
                return sizes;
            }
        }
    }

    fn purchase(&self, set: &Provisioned) -> Purchase {
        let (Self { offer, asked, .. }, mut sizes) = (self, self.search());
        let units_to_buy = sizes[self.best(&sizes)].units;
        // Where output is sold apart, the size that is set may have these input units and other output units.
        if let Some(units) = set.size() {
            sizes.insert(sizes.partition_point(|size| size.units <= units[0]), self.try_size(units));
            sizes.dedup();
        }
        let of_requests =
            |amount: fn(&Request) -> f64| mean(&asked.sample, amount) / mean(&asked.sample, |_| 1.0);
        let servable = asked.a_month(|it| it.cost_usd.filter(|_| !it.claim.is_too_long).unwrap_or(0.0));
        let when_full = offer.price(self.mean_need).filter(|_| offer.is_bought() && self.per_token.is_some());
        let other_models: f64 = asked.sample.iter().map(|it| it.weight * it.other_models_usd).sum();
        let in_units =
            |&(seconds, tokens): &(f64, f64)| (seconds / 3600.0, tidy(offer.units_for([tokens, 0.0])[0]));
        Purchase {
            kind: offer.kind.name(),
            unit: offer.kind.units().into(),
            model: offer.model_name.clone(),
            is_bought: offer.is_bought(),
            spillover: set.spills(),
            traffic: asked.words.clone(),
            peak_rate_per_minute: asked.peak_rate.map(tidy),
            mean_need: tidy(self.mean_need[0]),
            peak_need: tidy(self.peak_need[0]),
            held_per_request: tidy(of_requests(|it| (it.claim.holds - it.claim.takes[0]).max(0.0))),
            units_for_peak: self.on_sale(self.peak_need[0])[0],
            units_to_buy,
            units_set: set.units,
            too_long: tidy(of_requests(|it| it.claim.is_too_long.into())),
            per_token_monthly_usd: self.per_token.map(tidy),
            other_models_monthly_usd: tidy(other_models * asked.mean_rate * MINUTES_A_MONTH),
            break_even_utilisation: when_full.filter(|_| servable > 0.0).map(|price| tidy(price / servable)),
            sizes,
            need_over_time: asked.over_time.iter().map(in_units).collect(),
        }
    }

    fn warnings(&self, purchase: &Purchase, set: &Provisioned) -> Vec<String> {
        let (offer, model) = (self.offer, &purchase.model);
        let keys = [
            ("unit_price", [1.0, 0.0]),
            ("output_unit_price", [0.0, offer.kind.sells_output_apart().into()]),
        ];
        let unknown = keys.iter().filter(|(_, unit)| offer.price(*unit).is_none());
        let unknown =
            Vec::from_iter(unknown.map(|(key, _)| format!("provider.provisioned.{key}"))).join(" and ");
        let price = (!unknown.is_empty()).then(|| {
            format!("no price is known for these units; set {unknown} to what one costs for 30 days, in US dollars")
        });
        let too_long = offer.longest_prompt().filter(|_| purchase.too_long > 0.0).map(|longest| {
            let fate =
                if purchase.spillover { "spill" } else { "are refused; set provider.provisioned.spillover" };
            let (share, longest) = (percent(purchase.too_long), number(longest as f64));
            format!(
                "no units serve {model} a prompt of over {longest} tokens, so {share} of the requests {fate}"
            )
        });
        let a_day = self.asked.mean_tokens()[0] * 1440.0;
        let daily = set.daily_tokens.filter(|cap| a_day > *cap as f64).map(|_| {
            format!(
                "the mean day takes {} tokens, which is over provider.provisioned.daily_tokens",
                number(a_day)
            )
        });
        [price, too_long, daily].into_iter().flatten().collect()
    }
}
