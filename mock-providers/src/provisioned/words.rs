//! Says what an offer's figures rest on.

use super::{CapacityKind, Offer, Term};

impl Offer {
    /// One paragraph for the assumptions.
    pub fn describe(&self) -> String {
        let excess = if self.config.spills() {
            "What finds no room is paid by the token, with the same cache hits."
        } else {
            "What finds no room is refused."
        };
        let unsold = self.config.size().filter(|size| self.is_bought() && self.on_sale(*size) != *size);
        let unsold = unsold.map(|_| "The size that is set is not on sale.".to_owned());
        let sentences =
            [Some(self.weights()), Some(self.counting()), Some(excess.into()), self.prices(), unsold];
        Vec::from_iter(sentences.into_iter().flatten()).join(" ")
    }

    fn weights(&self) -> String {
        let (config, name) = (&self.config, &self.model_name);
        let is_set = config.unit_tpm.or(config.output_weight).is_some();
        let source =
            format!("{}{}", if is_set { "as set, and the rest from " } else { "" }, self.published.source);
        let [input, output] = self.unit_rate;
        let unit = match self.kind {
            CapacityKind::OpenaiReserved => {
                return format!("{name} draws on the reserve at list prices ({source}).");
            }
            CapacityKind::AzurePtu | CapacityKind::VertexGsu => {
                format!("a unit serves {input} tokens a minute, ")
            }
            CapacityKind::OpenaiScale => {
                format!("a unit serves {input} input or {output} output tokens a minute, ")
            }
            _ => String::new(),
        };
        let [read, write, output] =
            [self.published.input.read, self.published.input.write, self.output_weight]
                .map(|weight| (weight * 1e3).round() / 1e3);
        format!("For {name}, {unit}cache reads weigh {read}, writes {write} and output {output} ({source}).")
    }

    fn counting(&self) -> String {
        let window =
            self.config.window.map_or("a minute (assumed)".into(), |span| format!("{span} (as set)"));
        let limit = self.usual_max_tokens().map_or("its reply's length".into(), |tokens| tokens.to_string());
        let held = format!("until its reply ends; where it shows none, {limit} stands in");
        match self.kind {
            CapacityKind::AzurePtu => format!(
                "Use drains steadily from a bucket as deep as {window}. A request holds its max_tokens at the \
                 weight of output (assumed) {held}."
            ),
            CapacityKind::BedrockQuota => {
                format!("Use is summed over the last {}. A request holds all its input and its max_tokens {held}.", window.trim_start_matches("a "))
            }
            CapacityKind::VertexGsu if self.config.window.is_none() => {
                "Use is counted over 120 s up to 3 GSUs, 30 s up to 49, and then 5 s: the longest of the windows \
                 that Google gives for Gemini."
                    .into()
            }
            CapacityKind::OpenaiScale => format!("Use is counted over {window}. The cache's weights are assumed."),
            _ => format!("Use is counted over {window}."),
        }
    }

    fn prices(&self) -> Option<String> {
        let price = self.price([1.0, 0.0]).filter(|_| self.is_bought())?;
        let source = match (self.kind, self.config.term.unwrap_or(Term::Month)) {
            _ if self.config.unit_price.is_some() => "as set",
            (CapacityKind::OpenaiReserved, _) => return None,
            (CapacityKind::AzurePtu, Term::Month) => {
                "Microsoft's example for a global PTU; set unit_price to yours"
            }
            (CapacityKind::AzurePtu, _) => "a third party's undated figure; set unit_price to yours",
            (CapacityKind::VertexGsu, _) => "Google's list price, late 2026",
            _ => "from the same page",
        };
        Some(format!("A unit costs ${} for 30 days ({source}).", (price * 1e4).round() / 1e4))
    }
}
