use std::path::PathBuf;
use std::{env, fs};

use toolfare_wire::Protocol;

use crate::samples::{parse, request, sent};

#[test]
#[ignore = "needs TOOLFARE_RECORDINGS"]
fn real_requests_round_trip() {
    let folder = PathBuf::from(env::var_os("TOOLFARE_RECORDINGS").expect("TOOLFARE_RECORDINGS is not set"));
    let rows = fs::read_to_string(folder.join("tokens.jsonl")).unwrap();
    assert!(!rows.is_empty());
    for line in rows.lines() {
        let mut row = parse(line.as_bytes());
        let protocol: Protocol = serde_json::from_value(row["protocol"].take()).unwrap();
        let read = request(protocol, row["request"].take());
        assert_eq!(request(protocol, sent(protocol, &read)), read, "{}", row["id"]);
    }
}
