//! What the provider knows about each model that it bills.

use std::sync::{Arc, PoisonError, RwLock};

use toolfare_wire::{Maker, ModelName, Text};

use crate::cache::CacheRules;
use crate::latency::Preset;
use crate::prices::Quote;
use crate::shared::digest::{DigestMap, digest};
use crate::shared::plain_name::plain_name;
use crate::{ModelRef, PriceList};

/// A client can name any number of models; past this, they are looked up on each call.
const REMEMBERED_MODELS: usize = 1024;

pub(crate) struct Model {
    pub name: Text,
    /// The name to estimate under. It includes Vertex AI, which counts Gemini's tools in its own way.
    pub counted_as: Text,
    pub quote: Quote,
    pub parsed: ModelName,
    pub plain_name: String,
    /// Its own measured speed.
    pub preset: Option<&'static Preset>,
    /// What stands in, where it has none.
    pub nearest_preset: Option<&'static Preset>,
    pub cache: CacheRules,
}

impl Model {
    /// Whether the two are one model, perhaps under an alias or a dated name.
    pub(crate) fn is_priced_as(&self, other: &Self) -> bool {
        self.quote.id == other.quote.id
    }
}

pub(crate) struct Models {
    pub prices: PriceList,
    are_self_hosted: bool,
    known: RwLock<DigestMap<Arc<Model>>>,
}

impl Models {
    pub(crate) fn new(prices: PriceList, are_self_hosted: bool) -> Self {
        Self { prices, are_self_hosted, known: RwLock::default() }
    }

    pub(crate) fn get(&self, model: ModelRef<'_>) -> Arc<Model> {
        let key = digest(model);
        if let Some(known) = self.known.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return known.clone();
        }
        let name = model.names().next().cloned().unwrap_or_default();
        let quote = self.prices.quote(model);
        let discounted = quote.tariff.as_ref().is_some_and(|tariff| tariff.discounts_cache_reads());
        let parsed = ModelName::parse(&name);
        let on_vertex =
            parsed.rules_of == Maker::Google && model.host.is_some_and(|host| host.contains("aiplatform."));
        let counted_as = if on_vertex { format!("vertex_ai/{name}").into() } else { name.clone() };
        let cache =
            if self.are_self_hosted { CacheRules::OWN_SERVER } else { CacheRules::of(&parsed, discounted) };
        let nearest_preset = Preset::named(&plain_name(&quote.id)).or_else(|| Preset::nearest(&parsed));
        let plain_name = plain_name(&name);
        let preset = Preset::named(&plain_name);
        let found =
            Arc::new(Model { name, counted_as, quote, parsed, plain_name, preset, nearest_preset, cache });
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        if known.len() < REMEMBERED_MODELS {
            known.insert(key, found.clone());
        }
        found
    }

    /// Every model looked up so far, by name.
    pub(crate) fn seen(&self) -> Vec<Arc<Model>> {
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner);
        let mut models: Vec<_> = known.iter().map(|(key, model)| (*key, model.clone())).collect();
        models.sort_by(|a, b| (a.1.name.as_str(), a.0).cmp(&(b.1.name.as_str(), b.0)));
        models.into_iter().map(|(_, model)| model).collect()
    }
}
