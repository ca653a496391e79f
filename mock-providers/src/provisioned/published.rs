//! What each seller has published of its units. A figure that was not found is `None`.

use toolfare_wire::ModelName;

use super::config::{CapacityKind, Provisioned, Term};

/// How many tokens of a unit's rate a token of each kind takes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Weights {
    pub plain: f64,
    pub read: f64,
    pub write: f64,
    pub long_write: f64,
}

const UNCACHED: Weights = Weights { plain: 1.0, read: 0.0, write: 1.0, long_write: 1.0 };
const AS_CLAUDE_IS_PRICED: Weights = Weights { plain: 1.0, read: 0.1, write: 1.25, long_write: 2.0 };

/// Pairs are for input and output units. Where output is not sold apart, only the first counts.
#[derive(Clone, Debug)]
pub(super) struct Published {
    pub source: &'static str,
    /// Weighted tokens a minute.
    pub unit_rate: [Option<f64>; 2],
    pub input: Weights,
    pub output_weight: Option<f64>,
    /// Above this many input tokens, input weighs twice as much and output half as much again.
    pub long_context: Option<u64>,
    /// Longer prompts are not served by the units.
    pub longest_prompt: Option<u64>,
    pub smallest: [f64; 2],
    pub step: f64,
    /// US dollars for 30 days.
    pub price: [Option<f64>; 2],
}

/// Input tokens a minute for a PTU, and the weight of output.
const AZURE: [(&str, f64, f64); 15] = [
    ("gpt-6-sol", 3_000.0, 5.0),
    ("gpt-6-astra", 600.0, 5.0),
    ("gpt-5-6-luna", 30_000.0, 6.0),
    ("gpt-5-6-terra", 3_000.0, 6.0),
    ("gpt-5-6-sol", 1_200.0, 6.0),
    ("gpt-5-5", 1_200.0, 6.0),
    ("gpt-5-4", 2_400.0, 6.0),
    ("gpt-5-4-mini", 7_900.0, 6.0),
    ("gpt-5-2", 3_400.0, 8.0),
    ("gpt-5-1", 4_750.0, 8.0),
    ("gpt-5", 4_750.0, 8.0),
    ("gpt-5-mini", 23_750.0, 8.0),
    ("gpt-4-1", 3_000.0, 4.0),
    ("gpt-4-1-mini", 14_900.0, 4.0),
    ("gpt-4o", 2_500.0, 4.0),
];

impl Published {
    /// `model` is a plain name.
    pub(super) fn of(kind: CapacityKind, model: &str, config: &Provisioned) -> Self {
        let by_the_token = Self {
            source: "",
            unit_rate: [Some(1.0); 2],
            input: UNCACHED,
            output_weight: Some(1.0),
            long_context: None,
            longest_prompt: None,
            smallest: [1_000.0; 2],
            step: 1_000.0,
            price: [None; 2],
        };
        let (parsed, term) = (ModelName::parse(model), config.term.unwrap_or(Term::Month));
        match kind {
            CapacityKind::AzurePtu => by_the_token.azure(model, config.regional, term),
            CapacityKind::VertexGsu => by_the_token.vertex(model, &parsed, config.regional, term),
            CapacityKind::BedrockQuota => Self {
                source: "third-party quotes of Bedrock's guide, 2026",
                output_weight: burndown(model, &parsed),
                ..by_the_token
            },
            CapacityKind::BedrockReserved => {
                Self { source: "Bedrock's guide, 2026", smallest: [100_000.0, 10_000.0], ..by_the_token }
            }
            CapacityKind::OpenaiScale => {
                let of_gpt_5 = |figures: [f64; 2]| figures.map(|figure| (model == "gpt-5").then_some(figure));
                Self {
                    source: "a 2025 copy of OpenAI's Scale Tier page",
                    unit_rate: of_gpt_5([25_000.0, 2_500.0]),
                    input: Weights { read: 1.0, ..UNCACHED },
                    smallest: [1.0; 2],
                    step: 1.0,
                    price: of_gpt_5([75.0 * 30.0, 60.0 * 30.0]),
                    ..by_the_token
                }
            }
            CapacityKind::OpenaiReserved => Self {
                source: "OpenAI's Reserved Tier page, late 2026",
                smallest: [0.01; 2],
                step: 0.01,
                price: [Some(super::MINUTES_A_MONTH), None],
                ..by_the_token
            },
            CapacityKind::AnthropicPriority => {
                let factor = if config.regional { 1.1 } else { 1.0 };
                let Weights { plain, read, write, long_write } = AS_CLAUDE_IS_PRICED;
                let [plain, read, write, long_write] = [plain, read, write, long_write].map(|it| it * factor);
                Self {
                    source: "Anthropic's guide to service tiers, late 2026",
                    input: Weights { plain, read, write, long_write },
                    output_weight: Some(factor),
                    ..by_the_token
                }
            }
        }
    }

    fn azure(self, model: &str, is_regional: bool, term: Term) -> Self {
        let row = AZURE.iter().find(|row| row.0 == model);
        let is_gpt_6 = model.starts_with("gpt-6");
        let (smallest, step) = match (is_regional, model.ends_with("-mini")) {
            (false, _) => (15.0, 5.0),
            (true, true) => (25.0, 25.0),
            (true, false) => (50.0, 50.0),
        };
        let price = match term {
            Term::Hour => Some(720.0),
            Term::Month => Some(260.0),
            Term::Year => Some(2_652.0 / 12.0),
            Term::Week | Term::Quarter => None,
        };
        Self {
            source: "Microsoft's sizing guide, September 2026",
            unit_rate: [row.map(|row| row.1), Some(1.0)],
            input: if is_gpt_6 { Weights { long_write: 1.25, ..AS_CLAUDE_IS_PRICED } } else { UNCACHED },
            output_weight: row.map(|row| row.2),
            long_context: is_gpt_6.then_some(272_000),
            longest_prompt: matches!(model, "gpt-5-4" | "gpt-4-1").then_some(128_000),
            smallest: [smallest, 0.0],
            step,
            price: [price.filter(|_| !is_regional), None],
        }
    }

    fn vertex(self, model: &str, parsed: &ModelName, is_regional: bool, term: Term) -> Self {
        let is = |family, first, last| parsed.has(family) && (first..=last).contains(&parsed.version);
        // Tokens a second for a GSU, and the smallest order.
        let row = match model {
            "gemini-3-5-flash" => Some((675.0, 1.0)),
            "gemini-3-flash" => Some((2_015.0, 1.0)),
            "gemini-3-1-flash-lite" => Some((4_030.0, 1.0)),
            "gemini-3-1-pro" => Some((500.0, 1.0)),
            _ if is("claude-sonnet", (4, 5), (5, 0)) => Some((350.0, 25.0)),
            _ if is("claude-opus", (4, 5), (4, 8)) => Some((210.0, 35.0)),
            "claude-haiku-4-5" => Some((1_050.0, 8.0)),
            _ => None,
        };
        let price = match term {
            Term::Hour => None,
            Term::Week => Some(1_200.0 * 30.0 / 7.0),
            Term::Month => Some(2_700.0),
            Term::Quarter => Some(2_400.0),
            Term::Year => Some(2_000.0),
        };
        let (is_claude, factor) = (parsed.has("claude"), if is_regional { 1.1 } else { 1.0 });
        Self {
            source: "Google Cloud's guide to provisioned throughput, mid-2026",
            unit_rate: [row.map(|row| 60.0 * row.0), Some(1.0)],
            input: if is_claude { AS_CLAUDE_IS_PRICED } else { Weights { read: 0.1, ..UNCACHED } },
            output_weight: row.map(|_| if is_claude { 5.0 } else { 6.0 }),
            long_context: (model == "gemini-3-1-pro").then_some(200_000),
            smallest: [row.map_or(1.0, |row| row.1), 0.0],
            step: 1.0,
            price: [price.filter(|_| parsed.has("gemini")).map(|price| price * factor), None],
            ..self
        }
    }
}

fn burndown(model: &str, parsed: &ModelName) -> Option<f64> {
    match (model, parsed.version) {
        _ if !parsed.has("claude") => Some(1.0),
        ("claude-sonnet-5" | "claude-opus-5" | "claude-fable-5-1", _) => Some(10.0),
        (_, (4, 8)) => Some(15.0),
        (_, version) => (version <= (4, 7)).then_some(5.0),
    }
}
