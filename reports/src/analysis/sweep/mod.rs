//! A sweep's points as curves, and where those cross.

mod crossing;
mod curves;

pub(crate) use crossing::{Pair, Stretches};
pub(crate) use curves::{
    Curve, Figure, MOST_CURVES, Panel, input_share, panels, setting_name, shown, stride,
};
