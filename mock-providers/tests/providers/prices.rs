use toolfare_mock_providers::{ModelRef, PriceList};
use toolfare_wire::{Protocol, Text, Usage};

use crate::support::*;

fn cost_at(toml: &str, protocol: Protocol, host: Option<&str>, model: &str, usage: Usage) -> Option<f64> {
    let (host, asked) = (host.map(Text::from), &model.into());
    let model = ModelRef { protocol, host: host.as_ref(), asked, answered: &Text::default() };
    PriceList::new(&config(toml)).unwrap().tariff(model).map(|tariff| tariff.cost_usd(&usage))
}

#[track_caller]
fn assert_costs(toml: &str, model: &str, usage: Usage, dollars: f64) {
    assert_near(cost_at(toml, protocol(model), None, model, usage).unwrap(), dollars, 1e-9);
}

#[test]
fn cached_tokens_are_billed_once() {
    assert_costs("", CLAUDE, Usage { cache_read: 800, ..tokens(1000, 0) }, 0.00084);
}

#[test]
fn each_cache_lifetime_has_its_own_price() {
    assert_costs("", CLAUDE, Usage { cache_write: 1000, cache_write_long: 400, ..tokens(1000, 0) }, 0.00465);
}

#[test]
fn reasoning_is_part_of_the_output() {
    assert_costs("", "gpt-5", Usage { reasoning: 300, ..tokens(0, 500) }, 0.005);
}

#[test]
fn a_long_prompt_raises_the_price_of_the_whole_request() {
    assert_costs("", "gemini-2.5-pro", tokens(200_000, 1000), 0.25 + 0.010);
    assert_costs("", "models/gemini-2.5-pro", tokens(200_001, 1000), 0.5000025 + 0.015);
}

#[test]
fn own_prices_add_a_model_or_override_part_of_one() {
    let usage = Usage { cache_read: 800, ..tokens(1000, 100) };
    assert_costs("prices.Mine = { input = 2, output = 10 }", "mine", usage, 0.003);
    // Reads stay at a tenth of the input price, and output at the listed $15.
    assert_costs("prices.claude-sonnet-4-5.input = 2", "claude-sonnet-4-5-20250929", usage, 0.00206);
    assert!(config_error("prices.mine.input = 2").contains("give both `input` and `output`"));
    assert!(config_error("prices.gpt-4o.input = -1").contains("0 or more"));
    let id = |toml| PriceList::new(&config(toml)).unwrap().id();
    assert_ne!(id("prices.gpt-4o.input = 1"), id("prices.gpt-4o.input = 2"));
}

#[test]
fn the_host_chooses_the_list() {
    let cost = |protocol, host, model| cost_at("", protocol, Some(host), model, tokens(1_000_000, 0));
    let chat = Protocol::OpenAiChat;
    assert_near(cost(chat, "api.groq.com", "llama-3.3-70b-versatile").unwrap(), 0.59, 1e-9);
    assert_near(cost(chat, "gateway.example", "openai/gpt-4o").unwrap(), 2.5, 1e-9);
    assert_near(cost(chat, "localhost:4000", GPT).unwrap(), 2.5, 1e-9);
    assert!(cost(chat, "api.deepseek.com", "deepseek-chat").is_some());
    assert_eq!(cost(chat, "localhost:8000", "deepseek-chat"), None);
    assert_eq!(cost(Protocol::Ollama, "gpu.example", "gpt-oss-120b"), None);
    assert_eq!(cost(chat, "api.githubcopilot.com", GPT), None);
}

#[test]
fn an_unknown_model_has_no_price_and_a_suggestion() {
    let trace = refund("claude-sonet-4-6");
    assert_eq!(play(&trace, "")[0].bill.cost_usd, None);
    let said = assumption(&provider(&[&trace], ""), "provider.prices");
    assert!(said.contains("no known price (did you mean claude-sonnet-4-6?)"), "{said}");
}

#[test]
fn rates_agree_with_the_price_lists_own_calculator() {
    use genai_prices::{Calculator, PriceRequest, UsageKey};

    let noon = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_798_200_000);
    let hosts = [
        ("anthropic", "api.anthropic.com"),
        ("openai", "api.openai.com"),
        ("google", "generativelanguage.googleapis.com"),
        ("perplexity", "api.perplexity.ai"),
    ];
    let mut compared = 0;
    for (id, host) in hosts {
        let models = Calculator::bundled().providers().find(|provider| provider.id() == id).unwrap().models();
        for (model, input) in models.flat_map(|model| [(model.id(), 9_000), (model.id(), 300_000)]) {
            let usage = Usage { cache_read: 5000, cache_write: 700, reasoning: 90, ..tokens(input, 400) };
            let Some(ours) = cost_at("", Protocol::OpenAiChat, Some(host), model, usage) else { continue };
            let counts = genai_prices::Usage::from([
                (UsageKey::INPUT_TOKENS, input as f64),
                (UsageKey::CACHE_READ_TOKENS, 5000.0),
                (UsageKey::CACHE_WRITE_TOKENS, 700.0),
                (UsageKey::OUTPUT_TOKENS, 400.0),
                (UsageKey::OUTPUT_REASONING_TOKENS, 90.0),
            ]);
            let request = PriceRequest::new(model, &counts).with_provider_id(id).with_timestamp(noon);
            let theirs = genai_prices::calculate(&request).unwrap().total_price;
            assert!((ours - theirs).abs() < 1e-9, "{model}: {ours} against {theirs}");
            compared += 1;
        }
    }
    assert!(compared > 300, "only {compared} were priced");
}
