//! What the provider knows about each model that it bills.

use std::sync::{Arc, PoisonError, RwLock};

use toolfare_wire::Text;

use crate::cache::CacheRules;
use crate::digest::{DigestMap, digest};
use crate::prices::Quote;
use crate::tokens::Family;
use crate::{ModelRef, PriceList};

/// A client can name any number of models; past this, they are looked up on each call.
const REMEMBERED_MODELS: usize = 1024;

pub(crate) struct Model {
    pub name: Text,
    /// The name to estimate under. It includes Vertex AI, which counts Gemini's tools in its own way.
    pub counted_as: Text,
    pub quote: Quote,
    pub family: Family,
    pub maker: Maker,
    pub cache: CacheRules,
}

/// Whose rules a model follows, wherever it is hosted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Maker {
    OpenAi,
    Anthropic,
    Google,
    Other,
}

impl Maker {
    pub(crate) fn of(model: &str) -> Self {
        let name = model.rsplit('/').next().unwrap_or(model).to_lowercase();
        let o_series =
            name.strip_prefix('o').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        if name.contains("claude") {
            Self::Anthropic
        } else if name.contains("gemini") {
            Self::Google
        } else if o_series || (name.contains("gpt-") && !name.contains("gpt-oss")) {
            Self::OpenAi
        } else {
            Self::Other
        }
    }
}

/// The first two small numbers in a name: (4, 5) for `claude-haiku-4-5-20251001`, (5, 0) for `gpt-5-2025-08-07`.
pub(crate) fn version(model: &str) -> (u8, u8) {
    let name = model.rsplit('/').next().unwrap_or(model);
    let digit = |piece: &str| piece.trim_end_matches('o').parse::<u8>().ok().filter(|number| *number < 10);
    let mut pieces = name.split(['-', '.', '@', '_']).map(digit).skip_while(Option::is_none);
    (pieces.next().flatten().unwrap_or(0), pieces.next().flatten().unwrap_or(0))
}

pub(crate) struct Models {
    pub prices: PriceList,
    known: RwLock<DigestMap<Arc<Model>>>,
}

impl Models {
    pub(crate) fn new(prices: PriceList) -> Self {
        Self { prices, known: RwLock::default() }
    }

    pub(crate) fn get(&self, model: ModelRef<'_>) -> Arc<Model> {
        let key = digest(model);
        if let Some(known) = self.known.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return known.clone();
        }
        let name = model.names().next().cloned().unwrap_or_default();
        let quote = self.prices.quote(model);
        let discounted = quote.tariff.as_ref().is_some_and(|tariff| tariff.discounts_cache_reads());
        let (family, maker) = (Family::of(&name), Maker::of(&name));
        let on_vertex = maker == Maker::Google && model.host.is_some_and(|host| host.contains("aiplatform."));
        let counted_as = if on_vertex { format!("vertex_ai/{name}").into() } else { name.clone() };
        let cache = CacheRules::of(&name, discounted);
        let found = Arc::new(Model { name, counted_as, quote, family, maker, cache });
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
