//! Real recordings, sent back by a client that names no place.

use std::path::Path;
use std::time::Duration;

use toolfare_fixtures::{files_in, read_file};
use toolfare_mock_providers::{Basis, Call};

use crate::support::provider;

#[test]
#[ignore = "needs TOOLFARE_RECORDINGS"]
fn every_recorded_request_finds_its_trip_and_its_recorded_bill() {
    let root = std::env::var("TOOLFARE_RECORDINGS").unwrap();
    let files =
        ["vcr-python", "vcr-ruby", "har"].map(|folder| files_in(&Path::new(&root).join(folder)).unwrap());
    let (mut own, mut twins) = (0, 0);
    for path in files.iter().flatten() {
        let traces = read_file(path).unwrap().traces;
        let provider = provider(&traces.iter().collect::<Vec<_>>(), "");
        for (trip, request) in traces.iter().flat_map(|trace| trace.trips.iter().zip(trace.requests())) {
            let call = Call { protocol: trip.prompt.protocol, request: &request, place: None, attempt: 0 };
            let answer =
                provider.handle(Duration::ZERO, call).unwrap_or_else(|it| panic!("{path:?}: {it:?}"));
            let place = answer.place.unwrap();
            let served = &traces[place.trace];
            if std::ptr::eq(&served.trips[place.trip], trip) {
                own += 1;
                let billed = (answer.bill.usage, answer.bill.cost_basis);
                assert!(
                    trip.usage.is_none_or(|usage| billed == (usage, Basis::Recorded)),
                    "{path:?}: {billed:?}"
                );
            } else {
                twins += 1;
                let twin = served.requests().nth(place.trip).unwrap();
                assert_eq!((twin.messages, twin.tools), (request.messages, request.tools), "{path:?}");
            }
        }
    }
    println!("{own} requests found their own trip, and {twins} an equal one");
    assert!(own > 0);
}
