//! Measured speeds of the main models.

use std::fmt;

use toolfare_wire::ModelName;

use super::Line;

/// One model's line, and where each part of it comes from.
pub(crate) struct Preset {
    /// A plain name.
    model: &'static str,
    pub(super) line: Line,
    source: Source,
}

enum Source {
    /// The servers' own times for this many short, unstreamed calls, and the 10th and 90th percentile of each
    /// time over the line's. The line goes through the median of the slopes between pairs of calls.
    Cassettes(u32, f64, f64),
    Other(&'static str),
}

/// Seconds to the first token as a polynomial in millions of uncached input tokens, then milliseconds an output token.
const fn preset(model: &'static str, first: [f64; 3], output_ms: f64, source: Source) -> Preset {
    let line = Line {
        first_token: first[0],
        per_input_token: first[1] / 1e6,
        per_input_token_squared: first[2] / 1e12,
        per_output_token: output_ms / 1e3,
    };
    Preset { model, line, source }
}

#[rustfmt::skip]
static PRESETS: [Preset; 20] = {
    use Source::{Cassettes, Other};
    [
        preset("gpt-4o", [0.43, 0.0, 0.0], 12.5, Cassettes(463, 0.6, 2.2)),
        preset("gpt-4o-mini", [0.35, 0.0, 0.0], 18.2, Cassettes(581, 0.7, 1.9)),
        preset("gpt-4-1-mini", [0.26, 0.0, 0.0], 13.4, Cassettes(262, 0.8, 1.4)),
        preset("gpt-5", [1.21, 0.0, 0.0], 11.9, Cassettes(50, 0.7, 1.8)),
        preset("gpt-5-mini", [0.99, 0.0, 0.0], 13.7, Cassettes(90, 0.7, 1.5)),
        preset("gpt-5-4", [0.67, 0.0, 0.0], 9.7, Cassettes(110, 0.8, 1.7)),
        preset("gpt-5-6-terra", [0.65, 5.5, 8.0], 1e3 / 74.0, Other("first tokens from 72 calls by Epoch AI (August and September 2026), spread by 0.23 s; output from OpenRouter's traffic (late 2026), 55 to 93 tokens a second")),
        preset("gpt-5-6-sol", [0.59, 11.6, 10.4], 1e3 / 74.0, Other("first tokens from 30 calls by Epoch AI (August and September 2026), spread by 0.28 s; output was not measured, and is gpt-5.6-terra's")),
        preset("gpt-6-astra", [1.48, 20.5, 11.6], 1e3 / 103.0, Other("first tokens from 24 calls by Epoch AI (August and September 2026), spread by 0.49 s; output was not measured, and is gpt-6-sol's")),
        preset("gpt-6-sol", [0.89, 0.0, 0.0], 1e3 / 103.0, Other("one snapshot by Artificial Analysis (late 2026) at 10,000 input tokens, with no spread given")),
        preset("gpt-6-luna", [0.74, 0.0, 0.0], 1e3 / 131.0, Other("one snapshot by Artificial Analysis (late 2026) at 10,000 input tokens, with no spread given")),
        preset("claude-sonnet-4-5", [1.30, 0.0, 0.0], 18.6, Cassettes(80, 0.7, 2.1)),
        preset("claude-sonnet-4-6", [2.5, 0.0, 0.0], 10.5, Other("solved from two runs of claude-sonnet-4-6 that UC AI published (2026), tool time included, with no spread known")),
        preset("claude-sonnet-5", [0.49, 12.9, 0.0], 1e3 / 101.0, Other("first tokens from 112 calls by Epoch AI (August and September 2026), spread by 0.30 s; output is the median of Vercel's gateway (late 2026)")),
        preset("claude-opus-5", [1.60, 21.8, 0.0], 1e3 / 64.0, Other("first tokens from 48 calls by Epoch AI (August and September 2026), spread by 1.49 s; output from Vercel's gateway (late 2026), 58 to 70 tokens a second")),
        preset("claude-haiku-4-5", [0.39, (2.2 - 0.39) / 0.15, 0.0], 1e3 / 169.0, Other("first tokens from blog.0xmmo.co (2026), which seem to be minima, with no spread given; output was not measured, and is claude-haiku-5-5's")),
        preset("claude-haiku-5-5", [1.35, 0.0, 0.0], 1e3 / 169.0, Other("the middle of OpenRouter's hosts (late 2026), which span 0.9 to 1.8 s and 151 to 187 tokens a second")),
        preset("gemini-2-5-flash", [0.55, 0.0, 0.0], 4.6, Cassettes(205, 0.9, 1.5)),
        preset("gemini-3-flash", [0.83, (2.1 - 0.49) / 0.15, 0.0], 6.1, Cassettes(71, 0.8, 1.3)),
        preset("gemini-3-8-flash", [2.15, 0.0, 0.0], 1e3 / 131.5, Other("the middle of the hosts on Vercel's gateway (late 2026), which span 1.7 to 2.6 s and 112 to 151 tokens a second")),
    ]
};

impl Preset {
    pub(crate) fn named(plain_name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.model == plain_name)
    }

    /// Of the measured model that is nearest in its maker's range, where one is of the same class.
    pub(crate) fn nearest(model: &ModelName) -> Option<&'static Self> {
        let (is_gpt, is_small) =
            (model.has("gpt-") && !model.has("oss"), model.has("mini") || model.has("nano"));
        Self::named(match model.version {
            (5.., _) if model.has("claude") && model.has("sonnet") => "claude-sonnet-5",
            (5.., _) if model.has("claude") && model.has("haiku") => "claude-haiku-5-5",
            _ if model.has("claude") && model.has("sonnet") => "claude-sonnet-4-5",
            _ if model.has("claude") && model.has("haiku") => "claude-haiku-4-5",
            _ if model.has("claude") && model.has("opus") => "claude-opus-5",
            (..=2, _) if model.has("gemini") && model.has("flash") => "gemini-2-5-flash",
            _ if model.has("gemini") && model.has("flash") => "gemini-3-flash",
            _ if !is_gpt || model.has("-pro") => return None,
            (4, 1) => {
                if is_small {
                    "gpt-4-1-mini"
                } else {
                    "gpt-4o"
                }
            }
            (5, _) if is_small => "gpt-5-mini",
            (5, 0..=1) => "gpt-5",
            (5, 2..=5) => "gpt-5-4",
            (5.., _) if model.has("luna") => "gpt-6-luna",
            (5.., _) if model.has("terra") => "gpt-5-6-terra",
            (6.., _) if model.has("astra") => "gpt-6-astra",
            (6.., _) if model.has("sol") => "gpt-6-sol",
            _ => return None,
        })
    }

    pub(super) fn model(&self) -> &'static str {
        self.model
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grows = self.line.per_input_token > 0.0;
        match self.source {
            Source::Other(words) => f.write_str(words)?,
            Source::Cassettes(calls, low, high) => {
                write!(
                    f,
                    "fitted to {calls} short calls in public test recordings (September 2024 to July 2026), of which \
                     8 in 10 took {low} to {high} times as long"
                )?;
                f.write_str(if grows {
                    "; the growth with the prompt is from blog.0xmmo.co (2026)"
                } else {
                    ""
                })?;
            }
        }
        f.write_str(if grows { "" } else { "; how it slows with a long prompt is not known" })
    }
}
