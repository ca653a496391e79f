mod billing;
mod client;
mod faults;
mod images;
mod latency;
mod locating;
#[cfg(feature = "wiremock")]
mod mounting;
mod prices;
mod properties;
mod provisioned;
mod quotas;
mod recordings;
mod serving;
#[cfg(feature = "wiremock")]
mod socket;
mod stable;
mod support;
mod transport;
