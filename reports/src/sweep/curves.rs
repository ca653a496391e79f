//! A sweep's points, arranged as curves along one key.

use crate::words::*;
use serde_json::Value;

use super::{BUDGET_KEY, CODE_MODE_KEY, Cache, Estimate, Measured, SweepResult, SweptKey, shown};
use crate::Metric;

/// With more curves than this, a panel is a heat map.
pub(super) const MOST_CURVES: usize = 8;

/// Curves that are drawn and compared together: one for each value of the second key, else each variant.
pub struct Panel<'a> {
    /// The variant, where there is a panel for each of several.
    pub variant: Option<&'a str>,
    /// `None` where the only key has no order, so that each curve is a single point.
    pub along: Option<&'a SweptKey>,
    pub across: Option<&'a SweptKey>,
    /// Indices into the values of `along`, left to right.
    order: Vec<usize>,
    pub curves: Vec<Curve<'a>>,
}

pub(super) struct Curve<'a> {
    pub name: String,
    pub label: String,
    /// Left to right.
    pub points: Vec<&'a Measured>,
}

/// A metric, as configured or with the cache forced on or off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Figure(pub Metric, pub Option<Cache>);

impl Figure {
    pub(super) const MAIN: [Self; 3] =
        [Self(Metric::InputTokens, None), Self(Metric::CostUsd, None), Self(Metric::Seconds, None)];

    pub(super) fn of(self, point: &Measured) -> Option<Estimate> {
        match self.1 {
            None => Estimate::of(&point.result, self.0),
            Some(cache) => point.cache.get(&cache)?.get(&self.0).copied(),
        }
    }

    pub(super) fn label(self) -> String {
        let cache = match self.1 {
            None => "",
            Some(Cache::On) => " with the cache on",
            Some(Cache::Off) => " with the cache off",
        };
        format!("{}{cache}", self.0.label())
    }
}

pub trait SweepResultWords33: Sized {
    fn panels(&self) -> Vec<Panel<'_>>;
    fn stride(&self, key: usize) -> usize;
    fn key_along(&self) -> Option<usize>;
}

impl SweepResultWords33 for SweepResult {
    fn panels(&self) -> Vec<Panel<'_>> {
        let along = self.key_along();
        let across = (0..self.keys.len()).find(|&key| Some(key) != along);
        let order = along.map_or(vec![0], |key| self.keys[key].order());
        let stride = |key| self.stride(key);
        let curve = |(name, label), variant: usize, first: usize| {
            let at = |&index: &usize| &self.points[first + index * along.map_or(0, stride)].variants[variant];
            Curve { name, label, points: order.iter().map(at).collect() }
        };
        let [along_key, across_key] = [along, across].map(|key| Some(&self.keys[key?]));
        let panel = |variant, curves| Panel {
            variant,
            along: along_key,
            across: across_key,
            order: order.clone(),
            curves,
        };
        let variants = self.points[0].variants.iter().map(|variant| &variant.result.name).enumerate();
        let Some(across) = across else {
            return vec![panel(
                None,
                variants.map(|(at, name)| curve((name.clone(), name.clone()), at, 0)).collect(),
            )];
        };
        let (key, several) = (&self.keys[across], variants.len() > 1);
        let of_variant = |variant| {
            let of_value = move |index| {
                curve(
                    (key.name_of(&key.values[index]), shown(&key.values[index])),
                    variant,
                    index * stride(across),
                )
            };
            key.order().into_iter().map(of_value).collect()
        };
        variants.map(|(at, name)| panel(several.then_some(name.as_str()), of_variant(at))).collect()
    }

    /// How far apart the points are that differ only by one step of this key.
    fn stride(&self, key: usize) -> usize {
        self.keys[key + 1..].iter().map(|key| key.values.len()).product()
    }

    /// The key for the x axis: ordered if one is, and then the one with more values.
    fn key_along(&self) -> Option<usize> {
        // Limits make a curve even where one of them is "none".
        let is_ordered = |key: &SweptKey| key.positions.is_some() || key.key == BUDGET_KEY;
        let fits = |key: &SweptKey| key.key != CODE_MODE_KEY && (is_ordered(key) || self.keys.len() > 1);
        let keys = self.keys.iter().enumerate().rev().filter(|(_, key)| fits(key));
        keys.max_by_key(|(_, key)| (key.values.len() > 1, is_ordered(key), key.values.len()))
            .map(|(at, _)| at)
    }
}

pub trait SweptKeyWords34: Sized {
    fn order(&self) -> Vec<usize>;
    fn name_of(&self, value: &Value) -> String;
}

impl SweptKeyWords34 for SweptKey {
    /// Numbers rise, classic comes before code mode, and anything else stays as given.
    fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.values.len()).collect();
        match &self.positions {
            Some(positions) => order.sort_by(|&a, &b| positions[a].total_cmp(&positions[b])),
            None if self.key == CODE_MODE_KEY => order.sort_by_key(|&at| self.values[at] == true),
            None if self.key == BUDGET_KEY => {
                order.sort_by_key(|&at| self.values[at].as_u64().unwrap_or(u64::MAX))
            }
            None => {}
        }
        order
    }

    fn name_of(&self, value: &Value) -> String {
        setting_name(&self.key, value)
    }
}

pub(super) fn setting_name(key: &str, value: &Value) -> String {
    match (key, value) {
        (CODE_MODE_KEY, Value::Bool(true)) => "code mode".into(),
        (CODE_MODE_KEY, Value::Bool(false)) => "classic".into(),
        _ => format!("{key}={}", shown(value)),
    }
}

impl<'a> Panel<'a> {
    /// How many points each curve has.
    pub(super) fn width(&self) -> usize {
        self.order.len()
    }

    pub(super) fn value(&self, at: usize) -> &Value {
        self.along.map_or(&Value::Null, |key| &key.values[self.order[at]])
    }

    pub(super) fn x(&self, at: usize) -> f64 {
        let positions = self.along.and_then(|key| key.positions.as_ref());
        positions.map_or(at as f64, |positions| positions[self.order[at]])
    }

    pub(super) fn is_heat_map(&self) -> bool {
        self.along.is_some() && self.across.is_some() && self.curves.len() > MOST_CURVES
    }

    pub(super) fn points(&self) -> impl Iterator<Item = &'a Measured> + Clone {
        self.curves.iter().flat_map(|curve| curve.points.iter().copied())
    }

    /// Those that are known, without any that repeats another.
    pub(super) fn figures(&self) -> Vec<Figure> {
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

    pub(super) fn compares_code_mode(&self) -> bool {
        self.across.is_some_and(|key| key.key == CODE_MODE_KEY) && self.curves.len() == 2
    }

    /// Code mode's share of classic's input tokens, where both do all the work.
    pub(super) fn code_mode_share(&self, at: usize) -> Option<Estimate> {
        self.compares_code_mode()
            .then(|| self.curves[1].points[at].input_share_of(self.curves[0].points[at]))?
    }
}
