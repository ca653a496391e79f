mod billing;
mod client;
mod faults;
mod latency;
mod locating;
#[cfg(feature = "wiremock")]
mod mounting;
mod prices;
mod properties;
mod quotas;
mod recordings;
mod serving;
mod support;
mod transport;
