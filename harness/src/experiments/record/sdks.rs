//! Which SDKs may be pointed at an upstream. Each sends its real key wherever it is pointed.

use std::env;
use std::ffi::OsString;
use std::process::Command;

use clap::ValueEnum;
use toolfare_mock_providers::Upstream;
use toolfare_wire::Protocol;

use crate::engine::child;
use crate::failure::Failure;
use crate::output;

/// An upstream, and the SDKs that are pointed at it.
pub(crate) struct Target {
    pub(super) upstream: Upstream,
    sdks: Vec<Sdk>,
}

impl Target {
    /// `texts` are each `[SDK,…=]URL`. `sdks` are for an only one.
    pub(crate) fn all(texts: &[String], sdks: &[Sdk], has_command: bool) -> Result<Vec<Self>, Failure> {
        let refused = |remedy| Failure::Input(format!("--upstream: {remedy}"));
        let mut targets =
            texts.iter().map(|text| Self::parse(text)).collect::<Result<Vec<_>, _>>().map_err(refused)?;
        match &mut targets[..] {
            [only] => only.sdks.extend(sdks),
            _ if !sdks.is_empty() => {
                return Err(refused("with several, write SDK=URL in place of --sdk".into()));
            }
            _ => {}
        }
        if !has_command {
            return Ok(targets);
        }
        share_out(&mut targets, |name| env::var(name).ok()).map_err(Failure::Input)?;
        for (target, number) in targets.iter().zip(1..).filter(|(target, _)| target.sdks.is_empty()) {
            output::warn(&format!(
                "no SDK is pointed at {}, so only calls to ${} go there. To point one, write SDK=URL",
                target.upstream.origin(),
                url_variable(number)
            ));
        }
        Ok(targets)
    }

    /// Never quotes the text, which may hold a key.
    fn parse(text: &str) -> Result<Self, String> {
        let named = text.split_once('=').filter(|(names, _)| !names.contains([':', '/']));
        let sdks =
            named.iter().flat_map(|(names, _)| names.split(',')).map(|name| Sdk::from_str(name.trim(), true));
        let sdks = sdks.collect::<Result<_, _>>().map_err(|_| {
            let known = Vec::from_iter(Sdk::value_variants().iter().map(|sdk| sdk.name()));
            format!("before `=`, name SDKs among {}", known.join(", "))
        })?;
        Ok(Self { upstream: named.map_or(text, |(_, url)| url).parse()?, sdks })
    }

    pub(super) fn protocols(&self) -> Vec<Protocol> {
        self.sdks.iter().map(|sdk| sdk.protocol()).collect()
    }

    /// The user's command, with each target's SDKs pointed at the origin that stands for it.
    pub(crate) fn command(targets: &[Self], origins: &[String], words: &[OsString]) -> Command {
        let mut command = child::command(words, &origins[0], &[]);
        for ((target, origin), number) in targets.iter().zip(origins).zip(1..) {
            command.envs(target.protocols().iter().flat_map(|protocol| protocol.base_url_variables(origin)));
            command.env(url_variable(number), origin);
        }
        command
    }
}

fn url_variable(number: usize) -> String {
    if number == 1 { "TOOLFARE_URL".into() } else { format!("TOOLFARE_URL_{number}") }
}

/// A target that names no SDK gets those that would call it anyway. Failing that, a server on this machine
/// gets all that are left.
fn share_out(targets: &mut [Target], variable: impl Fn(&str) -> Option<String>) -> Result<(), String> {
    let mut left = Sdk::value_variants().to_vec();
    left.retain(|sdk| !targets.iter().any(|target| target.sdks.contains(sdk)));
    for target in targets.iter_mut().filter(|target| target.sdks.is_empty()) {
        target.sdks = Sdk::bound_for(&target.upstream, &variable);
        target.sdks.retain(|sdk| left.contains(sdk));
    }
    for sdk in Sdk::value_variants() {
        match targets.iter().filter(|target| target.sdks.contains(sdk)).count() {
            0 => {}
            1 => left.retain(|other| other != sdk),
            _ => {
                return Err(format!(
                    "the {} SDK can call only one upstream; name one, as SDK=URL",
                    sdk.name()
                ));
            }
        }
    }
    let local = targets.iter_mut().filter(|target| target.sdks.is_empty() && target.upstream.is_loopback());
    match &mut Vec::from_iter(local)[..] {
        [] => {}
        [only] => only.sdks = left,
        _ => return Err("say which SDK calls each upstream, such as --upstream anthropic=URL".into()),
    }
    match targets.iter().all(|target| target.sdks.is_empty()) {
        true => Err(format!(
            "no SDK is set up to call {}; name the one whose key may be sent there, such as --sdk openai, or \
             openai=URL",
            targets[0].upstream.origin()
        )),
        false => Ok(()),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Sdk {
    Openai,
    Anthropic,
    Gemini,
    Ollama,
    Bedrock,
    Oci,
}

impl Sdk {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn protocol(self) -> Protocol {
        match self {
            Self::Openai => Protocol::OpenAiChat,
            Self::Anthropic => Protocol::Anthropic,
            Self::Gemini => Protocol::Gemini,
            Self::Ollama => Protocol::Ollama,
            Self::Bedrock => Protocol::Bedrock,
            Self::Oci => Protocol::Oci,
        }
    }

    /// The SDKs that would call `upstream` anyway.
    fn bound_for(upstream: &Upstream, variable: impl Fn(&str) -> Option<String>) -> Vec<Self> {
        let calls_it = |sdk: &Self| {
            let names = sdk.protocol().base_url_variables("");
            let set = names.iter().find_map(|(name, _)| variable(name).filter(|url| !url.is_empty()));
            match set {
                Some(url) => url.parse::<Upstream>().is_ok_and(|it| it.origin() == upstream.origin()),
                None => sdk.is_at_home(upstream),
            }
        };
        Self::value_variants().iter().copied().filter(calls_it).collect()
    }

    fn is_at_home(self, upstream: &Upstream) -> bool {
        let host = upstream.host();
        match self {
            Self::Openai => host == "api.openai.com" || host.ends_with(".api.openai.com"),
            Self::Gemini => {
                host == "generativelanguage.googleapis.com" || host.ends_with("aiplatform.googleapis.com")
            }
            _ => self.protocol().is_home(&format!("https://{host}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Sdk::{Anthropic, Bedrock, Gemini, Oci, Ollama, Openai};
    use super::*;

    #[test]
    fn a_key_goes_only_where_its_sdk_would_send_it() {
        let gateway = Some("https://gateway.test/api/v1");
        for (upstream, openai_base_url, expected) in [
            ("https://api.openai.com/v1", None, &[Openai][..]),
            ("https://api.anthropic.com", None, &[Anthropic]),
            ("https://generativelanguage.googleapis.com", None, &[Gemini]),
            ("https://api.openai.com.other.test", None, &[]),
            ("https://gateway.test/api", None, &[]),
            ("https://gateway.test/api", gateway, &[Openai]),
            // Its key is the gateway's.
            ("https://api.openai.com", gateway, &[]),
            ("http://127.0.0.1:8080", None, &[Openai, Anthropic, Gemini, Ollama, Bedrock, Oci]),
            ("https://bedrock-runtime.eu-west-1.amazonaws.com", None, &[Bedrock]),
            ("http://127.0.0.1:8080", Some("http://127.0.0.1:8080/v1"), &[Openai]),
        ] {
            let variable =
                |name: &str| openai_base_url.filter(|_| name == "OPENAI_BASE_URL").map(String::from);
            let mut targets = [Target::parse(upstream).unwrap()];
            assert_eq!(share_out(&mut targets, variable).is_err(), expected.is_empty(), "{upstream}");
            assert_eq!(targets[0].sdks, expected, "{upstream}");
        }
    }

    #[test]
    fn each_sdk_gets_one_of_several_upstreams() {
        let shared = |texts: [&str; 2]| {
            let mut targets = texts.map(|text| Target::parse(text).unwrap());
            share_out(&mut targets, |_| None).ok().map(|()| targets.map(|target| target.sdks))
        };
        let (openai, local) = ("https://api.openai.com", "http://localhost:1");
        assert_eq!(shared([openai, "https://api.anthropic.com"]), Some([vec![Openai], vec![Anthropic]]));
        assert_eq!(
            shared([local, openai]),
            Some([vec![Anthropic, Gemini, Ollama, Bedrock, Oci], vec![Openai]])
        );
        assert_eq!(shared([openai, "OpenAI,oci=https://gateway.test"]), Some([vec![], vec![Openai, Oci]]));
        assert_eq!(shared([local, "http://localhost:2"]), None);
        assert_eq!(shared(["openai=https://a.test", "openai=https://b.test"]), None);
    }
}
