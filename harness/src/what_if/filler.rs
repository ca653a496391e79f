//! Text of an assumed size, standing in for what no model wrote.

use toolfare_mock_providers::tokens;
use toolfare_wire::{Part, Protocol};

/// Long enough for the tokens of a byte to settle.
const PROBE_BYTES: usize = 2048;

/// `pattern` repeated and wrapped into a part that takes about `wanted` tokens. `pattern` is ASCII.
pub(super) fn sized(
    (protocol, model): (Protocol, &str),
    wanted: u64,
    pattern: &str,
    wrap: impl Fn(&str) -> Part,
) -> String {
    let repeated = |bytes: usize| pattern.repeat(bytes.div_ceil(pattern.len()))[..bytes].to_owned();
    let cost = |bytes| tokens::estimate_output(protocol, model, &[wrap(&repeated(bytes))]);
    let framing = cost(0);
    let per_probe = cost(PROBE_BYTES).saturating_sub(framing).max(1);
    repeated((wanted.saturating_sub(framing) * PROBE_BYTES as u64 / per_probe) as usize)
}

/// The same as plain text.
pub(super) fn text(reader: (Protocol, &str), wanted: u64, pattern: &str) -> String {
    sized(reader, wanted, pattern, |text| Part::Text(text.into()))
}
