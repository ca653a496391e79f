//! `--over KEY=VALUES`.

use std::str::FromStr;

use indexmap::IndexMap;
use serde_json::Value;
use toolfare_mock_providers::TimeSpan;
use toolfare_results::sweep::SweptKey;

use super::MAX_RUNS;
use crate::scenario::Override;

/// Ranges are counted in billionths, or nanoseconds, so that steps of 0.1 add up exactly.
const BILLION: i128 = 1_000_000_000;

/// One key and the values it takes, each once.
#[derive(Clone, Debug)]
pub(crate) struct Over {
    pub(super) settings: Vec<Override>,
}

impl FromStr for Over {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, values) =
            text.split_once('=').ok_or("write KEY=VALUES, such as agent.max_tool_calls=1..40")?;
        let mut settings = IndexMap::new();
        for item in split_list(values) {
            for value in expand(item.trim())? {
                let setting = Override::new(key, &value)?;
                settings.entry(setting.to_string()).or_insert(setting);
            }
            if settings.len() > MAX_RUNS {
                return Err(too_many());
            }
        }
        Ok(Self { settings: settings.into_values().collect() })
    }
}

impl Over {
    pub(super) fn key(&self) -> String {
        self.settings[0].key()
    }

    pub(super) fn described(&self) -> SweptKey {
        let values: Vec<Value> = self.settings.iter().map(Override::value).collect();
        let seconds = |value: &Value| Some(value.as_str()?.parse::<TimeSpan>().ok()?.0.as_secs_f64());
        let numbers: Option<Vec<f64>> = values.iter().map(Value::as_f64).collect();
        SweptKey {
            key: self.key(),
            positions: numbers.or_else(|| values.iter().map(seconds).collect()),
            values,
        }
    }
}

fn too_many() -> String {
    format!("a sweep makes at most {MAX_RUNS} runs; take fewer values, or add a step as in 1..1000:10")
}

/// Splits at commas, except inside quotes and brackets.
fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut quoted) = (0, false);
    text.split(move |character| {
        match character {
            '"' => quoted = !quoted,
            '[' | '{' if !quoted => depth += 1,
            ']' | '}' if !quoted => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0 && !quoted
    })
}

/// The values of `FROM..TO` or `FROM..TO:STEP`, both ends included. Anything else is one value.
fn expand(item: &str) -> Result<Vec<String>, String> {
    if item.is_empty() {
        return Err("a value is missing; write values like 1..40, 0..1:0.25 or a,b,c".into());
    }
    let range = item.split_once("..").and_then(|(from, rest)| Some((Amount::read(from)?, rest)));
    let Some((from, rest)) = range else { return Ok(vec![item.to_owned()]) };
    let (to, step) = rest.split_once(':').map_or((rest, None), |(to, step)| (to, Some(step)));
    let bad = |remedy: &str| format!("`{item}` is not a range; {remedy}");
    let read =
        |text: &str| Amount::read(text).ok_or_else(|| bad("write one like 1..40, 0..1:0.25 or 0s..2s:200ms"));
    let (to, step) = (read(to.trim_start_matches('='))?, step.map(read).transpose()?);
    if step.iter().chain([&from]).any(|amount| amount.is_time != to.is_time && amount.billionths != 0) {
        return Err(bad("give every part a unit of time, or none"));
    }
    let is_whole = |amount: &Amount| !amount.is_time && amount.billionths % BILLION == 0;
    let step = match step {
        Some(step) if step.billionths > 0 => step.billionths,
        None if is_whole(&from) && is_whole(&to) => BILLION,
        _ => return Err(bad("add a step above 0, as in 0..1:0.25 or 0s..2s:200ms")),
    };
    if to.billionths < from.billionths {
        return Err(bad("put the lower end first"));
    }
    let steps = (to.billionths - from.billionths) / step;
    if steps >= MAX_RUNS as i128 {
        return Err(too_many());
    }
    Ok((0..=steps)
        .map(|index| Amount { billionths: from.billionths + index * step, ..to }.written())
        .collect())
}

#[derive(Clone, Copy)]
struct Amount {
    billionths: i128,
    is_time: bool,
}

impl Amount {
    fn read(text: &str) -> Option<Self> {
        let Ok(number) = text.trim().parse::<f64>() else {
            let span = text.parse::<TimeSpan>().ok()?;
            return Some(Self { billionths: span.0.as_nanos() as i128, is_time: true });
        };
        let billionths = number.trunc() as i64 as i128 * BILLION + (number.fract() * 1e9).round() as i128;
        number.is_finite().then_some(Self { billionths, is_time: false })
    }

    fn written(self) -> String {
        match (self.is_time, self.billionths % BILLION) {
            (true, _) => TimeSpan(std::time::Duration::from_nanos(self.billionths as u64)).to_string(),
            (false, 0) => (self.billionths / BILLION).to_string(),
            (false, _) => (self.billionths as f64 / 1e9).to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_expanded_and_typed() {
        let cases = [
            ("agent.max_tool_calls=1..3,2, 10..=30:10,none", json!([1, 2, 3, 10, 20, 30, "none"])),
            ("agent.max_tool_calls=1..6:2", json!([1, 3, 5])),
            ("agent.program_failure_rate=0..0.3:0.1", json!([0, 0.1, 0.2, 0.3])),
            ("agent.tool_latency=0..1s:500ms", json!(["0ms", "500ms", "1s"])),
            ("agent.code_mode=False,true", json!([false, true])),
            ("agent.tags=[a,b],c,[]", json!([["a", "b"], ["c"], []])),
            ("agent.program_file=../a.js,\"b,c.js\"", json!(["../a.js", "b,c.js"])),
        ];
        for (text, expected) in cases {
            assert_eq!(json!(text.parse::<Over>().unwrap().described().values), expected, "{text}");
        }
    }

    #[test]
    fn a_bad_range_is_refused_with_its_remedy() {
        let cases = [
            ("5..1", "lower end first"),
            ("1..", "write one like"),
            ("1..9:0", "step above 0"),
            ("0.1..0.9", "add a step"),
            ("1..9s:1s", "unit of time"),
            ("1,,2", "a value is missing"),
            ("1..1e30", "at most 10000 runs"),
            ("1..9000,10000..19000", "at most 10000 runs"),
        ];
        for (values, remedy) in cases {
            let message = format!("agent.fan_out={values}").parse::<Over>().unwrap_err();
            assert!(message.contains(remedy), "{values}: {message}");
        }
    }
}
