//! A comparison as plain text.

use super::{Compared, Comparison};
use crate::terminal::{paragraph, section};
use crate::words::*;

impl Comparison {
    /// The finding first, then each variant's figures and causes.
    pub fn terminal(&self) -> String {
        let variants = self.variants.iter().flat_map(|variant| self.variant_text(variant));
        let parts = [paragraph(&self.finding)]
            .into_iter()
            .chain(variants)
            .chain([self.remarks().map(paragraph).collect()]);
        Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n")
    }

    /// The finding, and what broke. It follows a run's own report.
    pub fn brief(&self) -> String {
        let is_one_of_many = self.variants.len() > 1;
        let remarks = self.variants.iter().flat_map(|variant| {
            variant
                .remarks()
                .map(move |it| if is_one_of_many { format!("{}: {it}", variant.name) } else { it })
        });
        let others = Vec::from_iter(remarks);
        let others = others.iter().filter(|_| others.len() > 1);
        [&self.finding].into_iter().chain(others).map(|text| paragraph(text)).collect()
    }

    fn variant_text(&self, variant: &Compared) -> Vec<String> {
        let is_one_of_many = self.variants.len() > 1;
        if is_one_of_many && variant.is_unchanged() {
            return vec![paragraph(&format!("Variant {}: unchanged", variant.name))];
        }
        let title =
            if is_one_of_many { paragraph(&format!("Variant {}", variant.name)) } else { String::new() };
        let table = Some(self.figure_table(variant)).filter(|table| !table.is_empty());
        let mut parts = vec![
            title + &table.map(|table| table.to_string()).unwrap_or_default(),
            variant.remarks().map(|remark| paragraph(&remark)).collect(),
        ];
        parts.extend(variant.explanations.iter().map(|it| section(&it.title(), &it.formatted_rows())));
        parts
    }
}
