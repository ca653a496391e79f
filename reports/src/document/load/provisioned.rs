//! What provisioned capacity did under a load.

use toolfare_results::load::Cause;
use toolfare_results::{Unit, VariantResult};

use crate::document::purchase::amount;
use crate::document::sentences;
use crate::format::{counted, money, number, percent};

const SECONDS_A_MONTH: f64 = 30.0 * 86_400.0;

pub(super) fn describe(variant: &VariantResult) -> Vec<String> {
    let Some((load, used)) =
        variant.load.as_deref().and_then(|load| Some((load, load.provisioned.as_ref()?)))
    else {
        return Vec::new();
    };
    let (seconds, refused) =
        (load.window_seconds(), load.setbacks.get(&Cause::Provisioned).map_or(0, |it| it.requests));
    let counts = format!(
        "{} for {} served {}; {} spilled and {} met a 429.",
        amount(used.units, None, &used.unit),
        used.model,
        counted(used.served as f64, "request"),
        number(used.spilled as f64),
        number(refused as f64)
    );
    let busy = (seconds > 0.0)
        .then(|| format!("Utilisation was {}.", percent(used.busy_nanoseconds as f64 / 1e9 / seconds)));
    let per_token = load.requests.cost_usd().filter(|_| used.is_bought && seconds > 0.0);
    let bill = per_token.map(|usd| {
        let [all, rest] = [usd, usd - Unit::NanoUsd.to_value(used.served_nano_usd)]
            .map(|usd| usd.max(0.0) * SECONDS_A_MONTH / seconds);
        let with_units = match used.units_monthly_usd {
            Some(units) => format!("{} with the units", money(units + rest)),
            None => format!("{} and the units' price (provider.provisioned.unit_price)", money(rest)),
        };
        format!(
            "The cost shown is by the token: {} for 30 days of this load, against {with_units}.",
            money(all)
        )
    });
    vec![sentences([Some(counts), busy, bill])]
}
