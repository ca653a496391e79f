//! One model's units: what a call takes of them, the sizes on sale, and their price.

use std::time::Duration;

use toolfare_wire::{ModelName, Usage};

use super::config::{CapacityKind, Provisioned};
use super::meter::{Counting, Meter, Pool};
use super::published::Published;
use crate::shared::plain_name::plain_name;
use crate::{Bill, ConfigError, TimeSpan};

const MINUTE: Duration = Duration::from_secs(60);
/// The most GSUs that get each window, in seconds. Google gives ranges, and these are their upper ends.
const VERTEX_WINDOWS: [(f64, u64); 3] = [(3.0, 120), (49.0, 30), (f64::INFINITY, 5)];
/// What Bedrock is taken to hold for a request to Claude that sets no limit: the model's own, for most of them.
const LONGEST_CLAUDE_REPLY: u64 = 64_000;

/// Pairs are for input and output units. Where output is not sold apart, the first stands for both.
#[derive(Clone, Debug)]
pub struct Offer {
    pub kind: CapacityKind,
    /// A plain name.
    pub(super) model: String,
    /// As the calls name it.
    pub model_name: String,
    pub config: Provisioned,
    pub(super) published: Published,
    /// Weighted tokens a minute.
    pub unit_rate: [f64; 2],
    pub(super) output_weight: f64,
}

/// What a call asks of the units, in weighted tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Claim {
    /// Of the first kind of unit, from admission until the reply ends.
    pub holds: f64,
    /// What it settles to.
    pub takes: [f64; 2],
    /// No number of units serves a prompt this long.
    pub is_too_long: bool,
}

impl Provisioned {
    fn window_of(&self, units: f64) -> Duration {
        let of_vertex = VERTEX_WINDOWS.iter().find(|(most, _)| units <= *most).map(|(_, seconds)| *seconds);
        let usual = of_vertex.filter(|_| self.kind == Some(CapacityKind::VertexGsu));
        self.window.map_or(usual.map_or(MINUTE, Duration::from_secs), |span| span.0)
    }

    /// For a system `times` smaller, which keeps its window.
    pub fn scaled_down(&self, times: f64) -> Self {
        Self {
            units: self.units.map(|units| units / times),
            output_units: self.output_units.map(|units| units / times),
            daily_tokens: self.daily_tokens.map(|tokens| (tokens as f64 / times).ceil() as u64),
            window: self.units.map(|units| TimeSpan(self.window_of(units))),
            ..self.clone()
        }
    }

    /// The same terms, limiting nothing.
    pub fn without_units(&self) -> Self {
        Self { units: None, output_units: None, daily_tokens: None, ..self.clone() }
    }
}

impl Offer {
    pub fn new(config: &Provisioned, model_name: &str) -> Result<Self, ConfigError> {
        let (kind, model) = (config.check()?, plain_name(model_name));
        let parsed = ModelName::parse(&model);
        let is_sold = match kind {
            CapacityKind::AnthropicPriority => {
                parsed.has("claude")
                    && (parsed.version < (5, 0) || !(parsed.has("opus") || parsed.has("sonnet")))
            }
            _ => true,
        };
        if !is_sold {
            return Err(ConfigError(format!(
                "Anthropic's Priority Tier does not cover {model_name}; name another in provider.provisioned.model"
            )));
        }
        let published = Published::of(kind, &model, config);
        let figures = [
            ("unit_tpm", config.unit_tpm.or(published.unit_rate[0])),
            ("output_unit_tpm", config.output_unit_tpm.or(published.unit_rate[1])),
            ("output_weight", config.output_weight.or(published.output_weight)),
        ];
        let [Some(input_rate), Some(output_rate), Some(output_weight)] = figures.map(|(_, figure)| figure)
        else {
            let missing = figures.iter().filter(|(_, figure)| figure.is_none());
            let keys =
                Vec::from_iter(missing.map(|(key, _)| format!("provider.provisioned.{key}"))).join(" and ");
            return Err(ConfigError(format!(
                "{} has no figures for {model_name}; set {keys} from the seller's table, or try another model with \
                 provider.model",
                kind.name()
            )));
        };
        let (model_name, config) = (model_name.trim().to_owned(), config.clone());
        Ok(Self {
            kind,
            model,
            model_name,
            config,
            published,
            unit_rate: [input_rate, output_rate],
            output_weight,
        })
    }

    /// `None` for a call to another model. `max_tokens` is the request's own limit on its reply.
    pub fn claim_of(&self, bill: &Bill, max_tokens: Option<u64>) -> Option<Claim> {
        let is_ours = bill.model.as_str() == self.model_name || plain_name(&bill.model) == self.model;
        is_ours.then(|| self.claim(&bill.usage, max_tokens, bill.cost_usd))
    }

    pub fn claim(&self, usage: &Usage, max_tokens: Option<u64>, cost_usd: Option<f64>) -> Claim {
        let Published { input: weights, long_context, longest_prompt, .. } = self.published;
        let is_over = |limit: Option<u64>| limit.is_some_and(|limit| usage.input > limit);
        let (of_input, of_output) = if is_over(long_context) { (2.0, 1.5) } else { (1.0, 1.0) };
        let input = of_input
            * (weights.plain * usage.plain_input() as f64
                + weights.read * usage.cache_read as f64
                + weights.write * usage.cache_write.saturating_sub(usage.cache_write_long) as f64
                + weights.long_write * usage.cache_write_long as f64);
        let weigh = |output: u64| of_output * self.output_weight * output as f64;
        let takes = match self.kind {
            CapacityKind::OpenaiReserved => [cost_usd.unwrap_or(0.0), 0.0],
            kind if kind.sells_output_apart() => [input, weigh(usage.output)],
            _ => [input + weigh(usage.output), 0.0],
        };
        let max_tokens = max_tokens.or(self.usual_max_tokens()).unwrap_or(usage.output);
        let holds = match self.kind {
            CapacityKind::AzurePtu => input + weigh(max_tokens),
            CapacityKind::BedrockQuota => usage.input as f64 + max_tokens as f64,
            _ => takes[0],
        };
        Claim { holds, takes, is_too_long: is_over(longest_prompt) }
    }

    /// For a request that shows none; `None` where the reply's own length stands in.
    pub(super) fn usual_max_tokens(&self) -> Option<u64> {
        let is_known = self.kind == CapacityKind::BedrockQuota && self.model.contains("claude");
        self.config.max_tokens.or(is_known.then_some(LONGEST_CLAUDE_REPLY))
    }

    pub fn longest_prompt(&self) -> Option<u64> {
        self.published.longest_prompt
    }

    /// The units that these weighted tokens a minute would use to the full.
    pub fn units_for(&self, tokens: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|side| tokens[side] / self.unit_rate[side])
    }

    /// The smallest size on sale that has these units.
    pub fn on_sale(&self, units: [f64; 2]) -> [f64; 2] {
        let Published { smallest, step, .. } = self.published;
        // A whole number that rounding left a hair over is still that number.
        let steps = |side: usize| (units[side].max(smallest[side]) / step * (1.0 - 1e-9)).ceil();
        let [input, output] = [0, 1].map(|side| (steps(side) * step * 100.0).round() / 100.0);
        [input, if self.kind.sells_output_apart() { output } else { 0.0 }]
    }

    /// The sizes after which one more unit shortens the window, and so may serve less.
    pub fn last_sizes_of_windows(&self) -> impl Iterator<Item = f64> {
        let is_stepped = self.kind == CapacityKind::VertexGsu && self.config.window.is_none();
        VERTEX_WINDOWS.into_iter().map(|(most, _)| most).filter(move |most| is_stepped && most.is_finite())
    }

    /// US dollars for 30 days; `None` where a price is not known. A quota is free.
    pub fn price(&self, units: [f64; 2]) -> Option<f64> {
        let set = [self.config.unit_price, self.config.output_unit_price];
        let of = |side: usize| match units[side] == 0.0 || !self.is_bought() {
            true => Some(0.0),
            false => set[side].or(self.published.price[side]).map(|price| price * units[side]),
        };
        Some(of(0)? + of(1)?)
    }

    /// The weighted tokens a minute, over a whole day, beyond which the units that are set refuse requests.
    pub fn hard_limit(&self) -> Option<f64> {
        let of_units = self.config.units.filter(|_| !self.config.spills())? * self.unit_rate[0];
        Some(self.config.daily_tokens.map_or(of_units, |cap| of_units.min(cap as f64 / 1440.0)))
    }

    /// Under a mere quota, every call is still paid by the token.
    pub fn is_bought(&self) -> bool {
        self.kind != CapacityKind::BedrockQuota
    }

    /// With nothing used yet.
    pub fn meter(&self, units: [f64; 2]) -> Meter {
        let counting = match self.kind {
            CapacityKind::AzurePtu => Counting::UntilFull,
            CapacityKind::AnthropicPriority => Counting::Draining,
            CapacityKind::BedrockQuota | CapacityKind::BedrockReserved => Counting::Sliding,
            CapacityKind::VertexGsu | CapacityKind::OpenaiScale | CapacityKind::OpenaiReserved => {
                Counting::Clocked
            }
        };
        let window = self.config.window_of(units[0]).as_secs_f64();
        let pool = |side: usize| {
            Pool::new(counting, side, units[side] * self.unit_rate[side] * window / 60.0, window)
        };
        let output = self.kind.sells_output_apart().then(|| pool(1));
        let daily = self.config.daily_tokens.map(|cap| Pool::new(Counting::Clocked, 0, cap as f64, 86_400.0));
        Meter::new(
            [pool(0)].into_iter().chain(output).chain(daily),
            self.kind == CapacityKind::OpenaiReserved,
        )
    }
}
