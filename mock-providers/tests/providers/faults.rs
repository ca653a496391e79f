use std::time::Duration;

use toolfare_mock_providers::{Basis, Call, Cause, Fault};
use toolfare_wire::{Finish, Request};

use crate::support::*;

#[test]
fn faults_strike_their_share_and_a_retry_draws_again() {
    let (trace, request) = (refund(CLAUDE), request(&refund(CLAUDE), 0));
    let provider = provider(&[&trace], "faults = { rate_limit = 0.1, server_error = 0.2, overloaded = 0.3 }");
    let status = |conversation, attempt| {
        let response = provider.handle(Duration::ZERO, Call { attempt, ..placed(&request, 0, conversation) });
        response.map_or_else(|rejection| rejection.error.status, |_| 200)
    };
    let first: Vec<u16> = (0..20_000).map(|conversation| status(conversation, 0)).collect();
    for (code, share) in [(429, 0.1), (500, 0.2), (529, 0.3), (200, 0.4)] {
        assert_near(first.iter().filter(|status| **status == code).count() as f64, share * 20_000.0, 0.05);
    }
    let failed_twice = (0..20_000).filter(|&copy| first[copy as usize] != 200 && status(copy, 1) != 200);
    assert_near(failed_twice.count() as f64, 0.36 * 20_000.0, 0.05);
    assert!((0..100).all(|copy| status(copy, 0) == first[copy as usize]));
}

#[test]
fn equal_requests_from_unnamed_clients_do_not_share_one_fate() {
    let (trace, request) = (refund(GPT), request(&refund(GPT), 0));
    let provider = provider(&[&trace], "faults.server_error = 0.5");
    assert_near((0..2000).filter(|_| send_unplaced(&provider, &request).is_ok()).count() as f64, 1000.0, 0.1);
}

#[test]
fn a_broken_reply_ends_halfway_and_is_billed_that_far() {
    let trace = refund(GPT);
    let broken = |fault: &str, trip, stream| {
        let toml =
            format!("faults.{fault} = 1\nlatency = {{ first_token = '1s', per_output_token = '10ms' }}");
        send_at(&provider(&[&trace], &toml), 0, &Request { stream, ..request(&trace, trip) }, trip)
    };
    let cut = broken("cut", 2, true).unwrap();
    assert_eq!((cut.fault, cut.reply.finish), (Some(Fault::Cut), Finish::Cut));
    assert_eq!(cut.reply.parts, text("Your order has").parts);
    assert_eq!((cut.bill.usage, cut.pace.done.as_millis()), (tokens(1200, 20), 1200));
    assert_near(cut.bill.cost_usd.unwrap(), 0.0032, 1e-9);

    let errored = broken("stream_error", 0, true).unwrap();
    assert_eq!((errored.reply.calls().count(), errored.reply.error.unwrap().status), (0, 200));
    assert_eq!(errored.bill.cost_basis, Basis::Modelled);
    assert_eq!(broken("stream_error", 0, false).unwrap_err().error.status, 500);
}

#[test]
fn a_stall_delays_a_whole_reply() {
    let answer = &play(&refund(CLAUDE), "faults = { stall = 1, stall_for = '30s' }")[2];
    assert_eq!((answer.pace.first_token.as_millis(), answer.pace.done.as_millis()), (32_500, 32_920));
    assert_eq!(answer.bill.usage, tokens(1200, 40));
}

#[test]
fn an_outage_refuses_everything_in_its_window() {
    let (trace, request) = (refund(GPT), request(&refund(GPT), 0));
    let provider = provider(&[&trace], "faults.outage = { start = '1m', duration = '30s' }");
    let causes = [59_999, 60_000, 89_999, 90_000]
        .map(|at| send_at(&provider, at, &request, 0).err().map(|it| it.cause));
    let outage = Some(Cause::Fault(Fault::Outage));
    assert_eq!(causes, [None, outage, outage, None]);
}

#[test]
fn shares_must_be_shares() {
    assert!(config_error("faults.cut = 5").contains("write 5% as 0.05"));
    assert!(config_error("faults = { cut = 0.6, stall = 0.6 }").contains("more than 1"));
}
