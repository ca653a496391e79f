//! All that sets a provider's rules.

use std::ops::{Deref, DerefMut};

use schemars::JsonSchema;

use crate::{ProviderConfig, QuotaConfig};

/// The stable [`ProviderConfig`], which this reads as, and the keys that it has no room for.
#[derive(Clone, Debug, Default, JsonSchema)]
pub struct ProviderSettings {
    #[schemars(flatten)]
    pub stable: ProviderConfig,
}

impl ProviderSettings {
    /// With nothing that calls compete for.
    pub fn unlimited(&self) -> Self {
        let (quota, stable) = (QuotaConfig::default(), self.stable.clone());
        ProviderConfig { quota, slots: None, max_queue: None, ..stable }.into()
    }

    pub fn with_quota(mut self, quota: QuotaConfig) -> Self {
        self.quota = quota;
        self
    }
}

impl From<ProviderConfig> for ProviderSettings {
    fn from(stable: ProviderConfig) -> Self {
        Self { stable }
    }
}

impl Deref for ProviderSettings {
    type Target = ProviderConfig;

    fn deref(&self) -> &ProviderConfig {
        &self.stable
    }
}

impl DerefMut for ProviderSettings {
    fn deref_mut(&mut self) -> &mut ProviderConfig {
        &mut self.stable
    }
}
