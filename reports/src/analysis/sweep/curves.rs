//! A sweep's points, arranged as curves along one key.

use serde_json::Value;
use toolfare_results::Metric;
use toolfare_results::sweep::{BUDGET_KEY, CODE_MODE_KEY, Cache, Estimate, Measured, SweepResult, SweptKey};

/// With more curves than this, a panel is a heat map.
pub(crate) const MOST_CURVES: usize = 8;

/// Curves that are drawn and compared together: one for each value of the second key, else each variant.
pub(crate) struct Panel<'a> {
    /// The variant, where there is a panel for each of several.
    pub variant: Option<&'a str>,
    /// `None` where the only key has no order, so that each curve is a single point.
    pub along: Option<&'a SweptKey>,
    pub across: Option<&'a SweptKey>,
    /// Indices into the values of `along`, left to right.
    order: Vec<usize>,
    pub curves: Vec<Curve<'a>>,
}

pub(crate) struct Curve<'a> {
    pub name: String,
    pub label: String,
    /// Left to right.
    pub points: Vec<&'a Measured>,
}

/// A metric, as configured or with the cache forced on or off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Figure(pub Metric, pub Option<Cache>);

impl Figure {
    pub(crate) const INPUT: Self = Self(Metric::InputTokens, None);
    pub(crate) const COST: Self = Self(Metric::CostUsd, None);
    pub(crate) const MAIN: [Self; 3] = [Self::INPUT, Self::COST, Self(Metric::Seconds, None)];

    pub(crate) fn of(self, point: &Measured) -> Option<Estimate> {
        match self.1 {
            None => Estimate::of(&point.result, self.0),
            Some(cache) => point.cache.get(&cache)?.get(&self.0).copied(),
        }
    }
}

pub(crate) fn panels(sweep: &SweepResult) -> Vec<Panel<'_>> {
    let along = key_along(sweep);
    let across = (0..sweep.keys.len()).find(|&key| Some(key) != along);
    let places = along.map_or(vec![0], |key| order(&sweep.keys[key]));
    let stride = |key| stride(sweep, key);
    let curve = |(name, label), variant: usize, first: usize| {
        let at = |&index: &usize| &sweep.points[first + index * along.map_or(0, stride)].variants[variant];
        Curve { name, label, points: places.iter().map(at).collect() }
    };
    let [along_key, across_key] = [along, across].map(|key| Some(&sweep.keys[key?]));
    let panel = |variant, curves| Panel {
        variant,
        along: along_key,
        across: across_key,
        order: places.clone(),
        curves,
    };
    let variants = sweep.points[0].variants.iter().map(|variant| &variant.result.name).enumerate();
    let Some(across) = across else {
        return vec![panel(
            None,
            variants.map(|(at, name)| curve((name.clone(), name.clone()), at, 0)).collect(),
        )];
    };
    let (key, several) = (&sweep.keys[across], variants.len() > 1);
    let of_variant = |variant| {
        let of_value = move |index| {
            curve(
                (setting_name(&key.key, &key.values[index]), shown(&key.values[index])),
                variant,
                index * stride(across),
            )
        };
        order(key).into_iter().map(of_value).collect()
    };
    variants.map(|(at, name)| panel(several.then_some(name.as_str()), of_variant(at))).collect()
}

/// How far apart the points are that differ only by one step of this key.
pub(crate) fn stride(sweep: &SweepResult, key: usize) -> usize {
    sweep.keys[key + 1..].iter().map(|key| key.values.len()).product()
}

/// The key for the x axis: ordered if one is, and then the one with more values.
fn key_along(sweep: &SweepResult) -> Option<usize> {
    // Limits make a curve even where one of them is "none".
    let is_ordered = |key: &SweptKey| key.positions.is_some() || key.key == BUDGET_KEY;
    let fits = |key: &SweptKey| key.key != CODE_MODE_KEY && (is_ordered(key) || sweep.keys.len() > 1);
    let keys = sweep.keys.iter().enumerate().rev().filter(|(_, key)| fits(key));
    keys.max_by_key(|(_, key)| (key.values.len() > 1, is_ordered(key), key.values.len())).map(|(at, _)| at)
}

/// Numbers rise, classic comes before code mode, and anything else stays as given.
fn order(key: &SweptKey) -> Vec<usize> {
    let mut order: Vec<usize> = (0..key.values.len()).collect();
    match &key.positions {
        Some(positions) => order.sort_by(|&a, &b| positions[a].total_cmp(&positions[b])),
        None if key.key == CODE_MODE_KEY => order.sort_by_key(|&at| key.values[at] == true),
        None if key.key == BUDGET_KEY => order.sort_by_key(|&at| key.values[at].as_u64().unwrap_or(u64::MAX)),
        None => {}
    }
    order
}

/// A value as it is typed after `--set KEY=`.
pub(crate) fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// One point's input tokens as a share of another's, where both do all the work.
pub(crate) fn input_share(part: &Measured, whole: &Measured) -> Option<Estimate> {
    let tokens = |point: &Measured| Figure::INPUT.of(point).filter(|_| point.is_whole());
    let whole = tokens(whole)?.expected;
    let [expected, best, worst] = tokens(part)?.cases().map(|tokens| tokens / whole);
    (whole > 0.0).then_some(Estimate { expected, best, worst })
}

pub(crate) fn setting_name(key: &str, value: &Value) -> String {
    match (key, value) {
        (CODE_MODE_KEY, Value::Bool(true)) => "code mode".into(),
        (CODE_MODE_KEY, Value::Bool(false)) => "classic".into(),
        _ => format!("{key}={}", shown(value)),
    }
}

impl<'a> Panel<'a> {
    /// How many points each curve has.
    pub(crate) fn width(&self) -> usize {
        self.order.len()
    }

    pub(crate) fn value(&self, at: usize) -> &Value {
        self.along.map_or(&Value::Null, |key| &key.values[self.order[at]])
    }

    pub(crate) fn x(&self, at: usize) -> f64 {
        let positions = self.along.and_then(|key| key.positions.as_ref());
        positions.map_or(at as f64, |positions| positions[self.order[at]])
    }

    pub(crate) fn key(&self) -> &str {
        self.along.map_or("", |key| &key.key)
    }

    pub(crate) fn is_along_budget(&self) -> bool {
        self.key() == BUDGET_KEY
    }

    pub(crate) fn is_heat_map(&self) -> bool {
        self.along.is_some() && self.across.is_some() && self.curves.len() > MOST_CURVES
    }

    pub(crate) fn points(&self) -> impl Iterator<Item = &'a Measured> + Clone {
        self.curves.iter().flat_map(|curve| curve.points.iter().copied())
    }

    /// Those that are known, without any that repeats another.
    pub(crate) fn figures(&self) -> Vec<Figure> {
        let [tokens, cost, seconds] = Figure::MAIN;
        let [on, off] = [Cache::On, Cache::Off].map(|cache| move |metric| Figure(metric, Some(cache)));
        let differ = |a: Figure, b: Figure| self.points().any(|point| a.of(point) != b.of(point));
        let mut figures = vec![tokens];
        for plain in [cost, seconds] {
            let (on, off) = (on(plain.0), off(plain.0));
            let by_cache = differ(on, off);
            figures.extend((!by_cache || differ(plain, on) && differ(plain, off)).then_some(plain));
            figures.extend([on, off].into_iter().filter(|_| by_cache));
        }
        figures.retain(|figure| self.points().any(|point| figure.of(point).is_some()));
        figures
    }

    pub(crate) fn compares_code_mode(&self) -> bool {
        self.across.is_some_and(|key| key.key == CODE_MODE_KEY) && self.curves.len() == 2
    }

    /// Code mode's share of classic's input tokens, where both do all the work.
    pub(crate) fn code_mode_share(&self, at: usize) -> Option<Estimate> {
        self.compares_code_mode()
            .then(|| input_share(self.curves[1].points[at], self.curves[0].points[at]))?
    }
}
