//! The headers and the query that change what a provider does. No others are kept, since any may be a key.

use std::sync::Arc;

use crate::Request;
use crate::sdk::ANTHROPIC_VERSION;

impl Request {
    /// Keeps the version of the API that its URL asks for.
    pub fn keep_query(&mut self, url: &str) {
        let mut pairs = url.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'));
        if let Some(version) = pairs.find_map(|pair| pair.strip_prefix("api-version=")) {
            Arc::make_mut(&mut self.settings).api_version = Some(version.into());
        }
    }

    /// Keeps the feature headers among those that the request came with. Names are in lower case.
    pub fn keep_headers<'a>(&mut self, headers: impl IntoIterator<Item = (&'a str, &'a [u8])>) {
        for (name, value) in headers.into_iter().filter(|(name, _)| is_feature(name)) {
            let value = str::from_utf8(value).unwrap_or_default().trim();
            if value.is_empty() || (name, value) == ANTHROPIC_VERSION {
                continue;
            }
            let kept = Arc::make_mut(&mut self.settings).headers.entry(name.into()).or_default();
            *kept = if kept.is_empty() { value.into() } else { format!("{kept},{value}").into() };
        }
    }
}

/// It is a provider's own or speaks of a feature, and does not say who is calling.
fn is_feature(name: &str) -> bool {
    let words = || name.as_bytes().split(|byte| matches!(byte, b'-' | b'_'));
    let is_telling = |word: &[u8]| {
        matches!(word, b"anthropic" | b"openai" | b"bedrock" | b"vertex" | b"gemini" | b"ollama")
            || matches!(word, b"beta" | b"betas" | b"feature" | b"features" | b"preview" | b"experimental")
    };
    let private = "key token secret auth password credential signature cookie session organization project \
        account workspace tenant user email metadata browser";
    words().any(is_telling)
        && !words().any(|word| matches!(word, b"id" | b"org"))
        && !private.split(' ').any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_switches_a_feature_is_kept() {
        let sent = [
            ("anthropic-beta", "one"),
            ("anthropic-beta", "two"),
            ("anthropic-version", "2023-06-01"),
            ("anthropic-api-key", "secret"),
            ("openai-organization", "org-1"),
            ("x-beta-token", "secret"),
            ("x-gateway-features", "fast"),
            ("x-openai-request-id", "17"),
            ("x-shop", "secret"),
        ];
        let mut request = Request::default();
        request.keep_headers(sent.map(|(name, value)| (name, value.as_bytes())));
        let kept = request.settings.headers.iter().map(|(name, value)| format!("{name}: {value}"));
        assert_eq!(Vec::from_iter(kept), ["anthropic-beta: one,two", "x-gateway-features: fast"]);
    }
}
