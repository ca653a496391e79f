use std::sync::Arc;
use std::time::{Duration, SystemTime};

use toolfare_mock_providers::{BucketState, Cause, Limit, Tier};
use toolfare_wire::{Protocol, Request, Settings, Usage};

use crate::support::*;

/// How many of 50 simultaneous calls are admitted.
fn burst(model: &str, usage: Usage, max_output_tokens: Option<u64>, toml: &str) -> usize {
    let trace = usage_only(model, &[usage]);
    let settings = Arc::new(Settings { max_output_tokens, ..Settings::default() });
    let (provider, request) = (provider(&[&trace], toml), Request { settings, ..request(&trace, 0) });
    (0..50).filter(|_| send_at(&provider, 0, &request, 0).is_ok()).count()
}

/// The figures are from 429 messages that OpenAI's users posted.
#[test]
fn waits_match_real_messages_to_the_millisecond() {
    let messages = [
        (30_000, 29_937, 385, "644ms"),
        (30_000, 14_567, 24_754, "18.642s"),
        (30_000, 28_039, 3_906, "3.89s"),
        (450_000, 379_102, 89_741, "2.512s"),
    ];
    for (limit, used, requested, wait) in messages {
        let trace = usage_only(GPT, &[tokens(used, 5), tokens(requested, 5)]);
        let (provider, request) = (provider(&[&trace], &format!("quota.tpm = {limit}")), request(&trace, 0));
        send(&provider, &request, 0);
        let rejection = send_at(&provider, 0, &request, 1).unwrap_err();
        let ending =
            format!("Limit {limit}, Used {used}, Requested {requested}. Please try again in {wait}.");
        assert!(rejection.error.message.ends_with(&ending), "{}", rejection.error.message);
        assert_eq!((rejection.error.status, rejection.cause), (429, Cause::Quota(Limit::Tpm)));

        let wait = rejection.retry_after.unwrap();
        assert!(provider.handle(wait - Duration::from_millis(1), placed(&request, 1, 0)).is_err());
        assert!(provider.handle(wait, placed(&request, 1, 0)).is_ok());
    }
}

#[test]
fn a_daily_limit_refills_over_a_day() {
    let trace = usage_only(GPT, &[tokens(1, 1)]);
    let (provider, request) = (provider(&[&trace], "quota.rpd = 1000"), request(&trace, 0));
    let refused = (0..=1000).find_map(|_| send_at(&provider, 0, &request, 0).err()).unwrap();
    let ending = "(RPD): Limit 1000, Used 1000, Requested 1. Please try again in 1m26.4s.";
    assert!(refused.error.message.ends_with(ending), "{}", refused.error.message);
}

#[test]
fn headers_show_what_is_left_and_when_it_is_full() {
    let answer = &play(&usage_only(GPT, &[tokens(111, 5)]), "quota.tier = 'openai-tier-1'")[0];
    let headers =
        Protocol::OpenAiChat.quota_headers(&BucketState::for_headers(&answer.quota), SystemTime::UNIX_EPOCH);
    let values: Vec<&str> = headers.iter().map(|(_, value)| value.as_str()).collect();
    assert_eq!(values, ["500", "499", "120ms", "30000", "29889", "222ms"]);
}

#[test]
fn cache_reads_are_exempt_only_where_the_provider_says_so() {
    let usage = Usage { cache_read: 8000, ..tokens(10_000, 1) };
    let admitted = |model, more| burst(model, usage, None, &format!("[quota]\ninput_tpm = 10000\n{more}"));
    assert_eq!(admitted(CLAUDE, ""), 5);
    assert_eq!(admitted(GPT, ""), 1);
    assert_eq!(admitted("gemini-2.5-flash", ""), 1);
    assert_eq!(admitted("claude-3-5-haiku-20241022", ""), 1);
    assert_eq!(admitted(CLAUDE, "count_cache_reads = true"), 1);
    assert_eq!(admitted(GPT, "rules = 'anthropic'"), 5);
}

#[test]
fn only_openai_reserves_the_output_limit() {
    assert_eq!(burst(GPT, tokens(100, 400), Some(5000), "quota.tpm = 10000"), 2);
    assert_eq!(burst(CLAUDE, tokens(100, 400), Some(5000), "quota.tpm = 10000"), 20);
    // The third reply overdraws the bucket.
    assert_eq!(burst(CLAUDE, tokens(100, 400), Some(5000), "quota.output_tpm = 1000"), 3);
}

#[test]
fn a_request_larger_than_the_bucket_can_never_pass_and_at_openai_still_counts() {
    for (model, requests_left) in [(GPT, 9), (CLAUDE, 10)] {
        let trace = usage_only(model, &[tokens(2000, 1)]);
        let provider = provider(&[&trace], "quota = { rpm = 10, input_tpm = 1999 }");
        let refused = send_at(&provider, 0, &request(&trace, 0), 0).unwrap_err();
        assert_eq!((refused.cause, refused.retry_after), (Cause::TooLarge(Limit::InputTpm), None));
        assert_eq!(refused.quota.iter().map(|it| it.remaining).collect::<Vec<_>>(), [requests_left, 1999]);
    }
}

#[test]
fn the_steady_rate_is_what_other_traffic_leaves_of_the_limit() {
    let trace = usage_only(CLAUDE, &[tokens(1000, 1)]);
    let provider = provider(&[&trace], "quota = { input_tpm = 60000, other_traffic = 0.25 }");
    let request = request(&trace, 0);
    let admitted = (0..=6000).filter(|tick| send_at(&provider, 100 * tick, &request, 0).is_ok());
    assert_eq!(admitted.count(), 45 + 10 * 45);
}

#[test]
fn each_model_has_its_own_buckets_whatever_it_is_called() {
    let provider = provider(&[], "quota.rpm = 1");
    let admitted = [GPT, "gpt-4o-mini", "gpt-4o-2024-08-06"]
        .map(|model| send_unplaced(&provider, &request(&refund(model), 0)).is_ok());
    assert_eq!(admitted, [true, true, false]);
}

#[test]
fn tiers_are_listed_smallest_first_and_can_be_overridden() {
    let capacities = |model, toml: &str| -> Vec<u64> {
        play(&refund(model), toml)[0].quota.iter().map(|bucket| bucket.capacity).collect()
    };
    let ladder = |model| -> Vec<Vec<u64>> {
        Tier::ladder(model).map(|tier| capacities(model, &format!("quota.tier = '{}'", tier.name))).collect()
    };
    assert_eq!(
        ladder(CLAUDE),
        [[1000, 2_000_000, 400_000], [5000, 5_000_000, 1_000_000], [10_000, 10_000_000, 2_000_000]]
    );
    assert_eq!(ladder("gpt-5-mini"), [[5000, 2_000_000], [10_000, 10_000_000], [30_000, 180_000_000]]);
    assert!(ladder("gemini-2.5-pro").is_empty());
    assert_eq!(
        capacities("claude-fable-5", "quota = { tier = 'anthropic-start', rpm = 7 }"),
        [7, 500_000, 100_000]
    );
    let borrowed = assumption(&provider(&[&refund(GPT)], "quota.tier = 'openai-build'"), "provider.quota");
    assert!(borrowed.contains("those of gpt-6.1-terra stand in"), "{borrowed}");
}

#[test]
fn a_wrong_quota_is_named() {
    assert!(config_error("quota.tier = 'gold'").contains("`anthropic-start`"));
    assert!(config_error("quota.rpm = 0").contains("provider.quota.rpm must be at least 1"));
    assert!(config_error("quota.other_traffic = 1").contains("other_traffic"));
}
