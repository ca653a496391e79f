//! Limits, and how they are written.
//!
//! ```text
//! limit = METRIC ["." STATISTIC] "=" bound
//! bound = amount                the worst value allowed: 0.05, 30s, 99%
//!       | ("+" | "-") amount    the worst change from the baseline: +5%, +2, -0
//! ```

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::{Figure, Measure};

#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    pub figure: Figure,
    bound: Bound,
    /// The bound as the user wrote it.
    written: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Bound {
    Value(f64),
    /// A signed share of the baseline's value.
    Share(f64),
    /// A signed amount added to the baseline's value.
    Step(f64),
}

impl Limit {
    fn new(name: &str, bound: &str) -> Result<Self, String> {
        let (figure, written) = (name.parse::<Figure>()?, bound.trim());
        let bound =
            Bound::read(figure.measure, written).map_err(|why| format!("`{figure}={written}`: {why}"))?;
        Ok(Self { figure, bound, written: written.into() })
    }

    pub fn is_relative(&self) -> bool {
        !matches!(self.bound, Bound::Value(_))
    }

    pub fn bound(&self) -> &str {
        &self.written
    }

    /// The worst value that passes. No share of 0 is more than 0, so any rise from it breaks one.
    pub fn worst_allowed(&self, base: Option<f64>) -> Option<f64> {
        match self.bound {
            Bound::Value(value) => Some(value),
            Bound::Share(share) => base.map(|base| base + base.abs() * share),
            Bound::Step(step) => base.map(|base| base + step),
        }
    }
}

impl Bound {
    fn read(measure: Measure, text: &str) -> Result<Self, String> {
        let sign = text
            .chars()
            .next()
            .and_then(|first| [('+', 1.0), ('-', -1.0)].into_iter().find(|it| it.0 == first));
        let unsigned = sign.map_or(text, |_| &text[1..]).trim();
        let (amount, is_percent) = match unsigned.strip_suffix('%') {
            Some(percent) => (number(percent).map(|percent| percent / 100.0), true),
            None => (amount(measure, unsigned), false),
        };
        let amount =
            amount.ok_or("write a number such as 0.05, or a change from the baseline such as +5% or +2")?;
        let worse = if measure.lower_is_worse() { '-' } else { '+' };
        match sign {
            Some(('+', _)) if measure.lower_is_worse() && amount > 0.0 => {
                Err(format!("lower is worse here, so write how far it may fall: -{unsigned}"))
            }
            Some((_, sign)) if is_percent => Ok(Self::Share(sign * amount)),
            Some((_, sign)) => Ok(Self::Step(sign * amount)),
            None if is_percent && !measure.is_rate() => {
                Err(format!("a change from the baseline needs its sign: {worse}{unsigned}"))
            }
            None if measure.is_rate() && amount > 1.0 => Err("a rate is at most 1; write 0.95 or 95%".into()),
            None => Ok(Self::Value(amount)),
        }
    }
}

/// A number, with any unit that suits the measure.
fn amount(measure: Measure, text: &str) -> Option<f64> {
    let units: &[(&str, f64)] = match measure {
        Measure::SECONDS | Measure::OwnSeconds => &[("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)],
        Measure::PeakMemoryBytes => &[("kb", 1e3), ("mb", 1e6), ("gb", 1e9)],
        Measure::COST | Measure::STEADY_COST => return number(text.strip_prefix('$').unwrap_or(text)),
        _ => &[],
    };
    let text = text.to_lowercase();
    let with_unit = units.iter().find_map(|(unit, scale)| Some(number(text.strip_suffix(unit)?)? * scale));
    with_unit.or_else(|| number(&text))
}

fn number(text: &str) -> Option<f64> {
    let text = text.trim().replace('_', "");
    text.parse().ok().filter(|number: &f64| number.is_finite() && !text.starts_with(['+', '-']))
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, bound) =
            text.split_once('=').ok_or("write METRIC=BOUND, such as input_tokens=+5% or cost_usd=0.05")?;
        Self::new(name, bound)
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}={}", self.figure, self.written)
    }
}

/// A variant's limits. It is read from a table of metrics, each with a bound, a list of bounds, or a
/// table of statistics.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits(Vec<Limit>);

impl Limits {
    pub fn iter(&self) -> impl Iterator<Item = &Limit> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn retain(&mut self, keep: impl Fn(&Limit) -> bool) {
        self.0.retain(keep);
    }

    /// Each of `others` replaces a limit of the same sort on the same figure.
    pub fn override_with(&mut self, others: &[Limit]) {
        self.retain(|own| {
            !others.iter().any(|it| it.figure == own.figure && it.is_relative() == own.is_relative())
        });
        self.0.extend_from_slice(others);
    }

    pub fn names(&self, measure: Measure) -> bool {
        self.iter().any(|limit| limit.figure.measure == measure)
    }

    fn add(&mut self, name: &str, value: &Value) -> Result<(), String> {
        match value {
            Value::Object(table) => {
                table.iter().try_for_each(|(key, it)| self.add(&format!("{name}.{key}"), it))
            }
            Value::Array(bounds) => bounds.iter().try_for_each(|bound| self.add(name, bound)),
            Value::String(bound) => Limit::new(name, bound).map(|limit| self.0.push(limit)),
            other => Limit::new(name, &other.to_string()).map(|limit| self.0.push(limit)),
        }
    }
}

impl Serialize for Limits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut table: BTreeMap<Figure, Vec<&str>> = BTreeMap::new();
        self.iter().for_each(|limit| table.entry(limit.figure).or_default().push(limit.bound()));
        table.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Limits {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut limits = Self::default();
        for (name, value) in Map::deserialize(deserializer)? {
            limits.add(&name, &value).map_err(serde::de::Error::custom)?;
        }
        Ok(limits)
    }
}
