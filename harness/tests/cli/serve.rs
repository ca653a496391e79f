//! `toolfare serve`, from its first line to the result that a signal has it write.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::shop_agent::*;
use crate::support::{Folder, mean};

const AT_ONCE: [&str; 3] = ["serve", "--set", "provider.latency=none"];

pub(crate) struct Serving {
    process: Child,
    pub origin: String,
}

pub(crate) fn signal(process: &Child, signal: i32) {
    // SAFETY: `kill` touches no memory, and the process is a child that has not been reaped.
    assert_eq!(unsafe { libc::kill(process.id().cast_signed(), signal) }, 0);
}

impl Serving {
    pub(crate) fn start(mut command: Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.starts_with("http://127.0.0.1:"), "{line}");
        Self { process, origin: line.trim_end().to_owned() }
    }

    fn of_traces(folder: &Folder, flags: &[&str]) -> Self {
        traces().iter().for_each(|(name, trace)| _ = folder.write(name, trace));
        Self::start(folder.command(&[&AT_ONCE[..], &["traces"], flags].concat()))
    }

    fn agent(&self, question: &str) -> ShopAgent {
        let mut agent = ShopAgent::new(&self.origin, DESCRIPTION);
        agent.hear(question);
        agent
    }

    fn connect(&self) -> TcpStream {
        let socket = TcpStream::connect(&self.origin["http://".len()..]).unwrap();
        // Only so that a fault fails the test instead of hanging it.
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        socket
    }

    fn ask(&self, stream: bool) -> TcpStream {
        let body =
            json!({"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}], "stream": stream});
        let (mut socket, length) = (self.connect(), body.to_string().len());
        let request = format!("POST /v1/chat/completions HTTP/1.1\r\ncontent-length: {length}\r\n\r\n{body}");
        socket.write_all(request.as_bytes()).unwrap();
        socket
    }

    /// Returns once the stream has begun.
    fn open_stream(&self) -> TcpStream {
        let (mut socket, mut status) = (self.ask(true), [0; 12]);
        socket.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
        socket
    }

    /// Returns the result's one variant.
    pub(crate) fn stop(mut self, folder: &Folder, with: i32) -> Value {
        signal(&self.process, with);
        let mut printed = String::new();
        self.process.stdout.take().unwrap().read_to_string(&mut printed).unwrap();
        self.process.stderr.take().unwrap().read_to_string(&mut printed).unwrap();
        assert!(self.process.wait().unwrap().success(), "{printed}");
        let [json, page] =
            ["toolfare-out/result.json", "toolfare-out/report.html"].map(|file| folder.read(file));
        assert!(![&printed, &json, &page].iter().any(|text| text.contains("CANARY")));
        let result: Value = serde_json::from_str(&json).unwrap();
        assert_eq!(result["kind"], "serve");
        result["variants"][0].clone()
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
fn with_no_input_each_request_gets_generated_text_and_is_a_conversation() {
    let folder = Folder::new();
    let serving =
        Serving::start(folder.command(&[&AT_ONCE[..], &["--set", "provider.reply_tokens=7"]].concat()));
    for question in ["a", "b", "c"] {
        assert!(!serving.agent(question).step(|result| result));
    }
    assert_eq!(post(&format!("{}/v1/moderations?key=CANARY", serving.origin), "", b"{}").0, 404);
    let served = serving.stop(&folder, libc::SIGTERM);
    assert_eq!((&served["outcomes"]["completed"], mean(&served, "output_tokens")), (&json!(3), 7.0));
    assert_eq!(
        served["requests"]["first_refusal"],
        "HTTP 404: toolfare does not serve POST /v1/moderations."
    );
    assert_eq!(served["requests"]["refused"], json!({"404": 1}));
    assert_eq!(served["records"].as_array().unwrap().len(), 1);
}

#[test]
fn interleaved_trips_are_sorted_into_conversations() {
    let folder = Folder::new();
    let serving = Serving::of_traces(&folder, &[]);
    let mut agents = Vec::from_iter((0..50).map(|_| serving.agent(STOCK)));
    agents.iter_mut().for_each(|agent| assert!(agent.step(|result| result)));
    agents.iter_mut().rev().for_each(|agent| assert!(!agent.step(|result| result)));
    serving.agent(ORDER).step(|result| result);
    for _ in 0..2 {
        assert!(serving.agent("Write a haiku.").send().error.is_some());
    }
    let served = serving.stop(&folder, libc::SIGINT);
    assert_eq!((&served["outcomes"]["completed"], &served["outcomes"]["diverged"]), (&json!(50), &json!(1)));
    assert_eq!(served["per_conversation"]["input_tokens"]["sum"], 50 * 2100 + 1000);
    let requests = &served["requests"];
    assert_eq!([&requests["answered"], &requests["diverged"], &requests["strays"][0]["count"]], [101, 2, 2]);
    assert_eq!(served["records"].as_array().unwrap().len(), 2);
    assert_eq!(served["records"][1]["trips"][0]["calls"][0]["result_bytes"], "3 left".len());
}

#[test]
fn a_driver_names_its_conversations_and_stops_at_the_declared_budget() {
    let folder = Folder::new();
    let serving = Serving::of_traces(&folder, &["--set", "agent.max_tool_calls=2"]);
    let mut agent = serving.agent(ORDER);
    for place in ["0/0/7", "0/0/8", "0/1/8", "1/0/8", "1/1/8"] {
        agent.headers = format!("toolfare-place: {place}\r\n");
        assert_eq!(agent.send().error, None);
    }
    let outcomes = &serving.stop(&folder, libc::SIGTERM)["outcomes"];
    assert_eq!(*outcomes, json!({"completed": 1, "budget_exhausted": 1, "failed": 0, "diverged": 1}));
}

/// A server with 48 descriptors, whose streams start at once and take hours.
fn short_of_descriptors(folder: &Folder) -> Serving {
    let mut command =
        folder.command(&["serve", "--set", "provider.latency={first_token='0s', per_output_token='10m'}"]);
    let limit = libc::rlimit { rlim_cur: 48, rlim_max: 48 };
    // SAFETY: `setrlimit` only reads `limit`, and may be called between fork and exec.
    unsafe {
        command.pre_exec(move || match libc::setrlimit(libc::RLIMIT_NOFILE, &limit) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        });
    }
    Serving::start(command)
}

#[test]
fn idle_connections_make_way_when_descriptors_run_out_and_streams_stay() {
    let folder = Folder::new();
    let serving = short_of_descriptors(&folder);
    let mut stream = serving.open_stream();
    let _idle = Vec::from_iter((0..50).map(|_| serving.connect()));
    serving.open_stream();
    stream.set_nonblocking(true).unwrap();
    assert_eq!(stream.read_to_end(&mut Vec::new()).unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(serving.stop(&folder, libc::SIGTERM)["conversations"], 2);
}

#[test]
fn clients_that_vanish_before_or_during_a_reply_give_their_descriptors_back() {
    let folder = Folder::new();
    let serving = short_of_descriptors(&folder);
    for _ in 0..100 {
        let waiting = serving.ask(false);
        drop((serving.open_stream(), waiting));
    }
    assert!(serving.stop(&folder, libc::SIGTERM)["conversations"].as_u64() >= Some(100));
}

#[test]
fn several_variants_and_a_taken_port_are_refused() {
    let folder = Folder::new();
    let message = folder.refused(&["serve", "cold-chain"]);
    assert!(message.contains("--variant") && message.contains("code-mode"), "{message}");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    assert!(folder.refused(&["serve", "--listen", &port]).contains("cannot listen on 127.0.0.1:"));
}
