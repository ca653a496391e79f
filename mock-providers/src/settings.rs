//! All that sets a provider's rules.

use std::ops::{Deref, DerefMut};

use schemars::JsonSchema;

use crate::batching::Fleet;
use crate::{ProviderConfig, Provisioned, QuotaConfig};

/// The stable [`ProviderConfig`], which this reads as, and the keys that it has no room for.
#[derive(Clone, Debug, Default, JsonSchema)]
pub struct ProviderSettings {
    #[schemars(flatten)]
    pub stable: ProviderConfig,
    /// Capacity that is bought or capped, for one model. Calls to other models are paid by the token.
    pub provisioned: Option<Provisioned>,
    #[schemars(skip)]
    pub server: Option<Fleet>,
}

impl ProviderSettings {
    /// With nothing that calls compete for.
    pub fn unlimited(&self) -> Self {
        let (quota, stable) = (QuotaConfig::default(), self.stable.clone());
        let server = self.server.clone().map(|fleet| Fleet { is_idle: true, ..fleet });
        Self { server, ..ProviderConfig { quota, slots: None, max_queue: None, ..stable }.into() }
    }

    pub fn with_quota(mut self, quota: QuotaConfig) -> Self {
        self.quota = quota;
        self
    }
}

impl From<ProviderConfig> for ProviderSettings {
    fn from(stable: ProviderConfig) -> Self {
        Self { stable, ..Self::default() }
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
