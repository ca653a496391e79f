//! A recorder between two sockets that the test works by hand, so that the order of events is known.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::support::Folder;

/// Only ends a test that has failed.
const PATIENCE: Duration = Duration::from_secs(60);

/// A running `toolfare` that has printed its URL.
pub(super) struct Listening {
    process: Child,
    pub url: String,
}

impl Listening {
    pub(super) fn start(folder: &Folder, arguments: &[&str]) -> Self {
        let mut command = folder.command(arguments);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(process.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Self { process, url }
    }

    pub(super) fn recorder(folder: &Folder, upstream: &str, more: &[&str]) -> Self {
        Self::start(folder, &[&["record", "--upstream", upstream, "--out", "traces"], more].concat())
    }

    /// `line` is a method and a target, then any headers.
    pub(super) fn send(&self, line: &str, body: &str) -> Peer {
        let mut client = Peer::new(TcpStream::connect(&self.url["http://".len()..]).unwrap());
        let (line, headers) =
            line.split_once("\r\n").map_or((line, String::new()), |(a, b)| (a, format!("{b}\r\n")));
        let length = body.len();
        client.write(format!(
            "{line} HTTP/1.1\r\nhost: proxy\r\n{headers}content-length: {length}\r\n\r\n{body}"
        ));
        client
    }

    /// Sends a signal, and returns the exit code and stderr.
    pub(super) fn end(mut self, signal: i32) -> (Option<i32>, String) {
        // SAFETY: `kill` touches no memory, and the id is this child's until it is waited for.
        assert_eq!(unsafe { libc::kill(self.process.id().cast_signed(), signal) }, 0);
        let stderr = std::io::read_to_string(self.process.stderr.take().unwrap()).unwrap();
        (self.process.wait().unwrap().code(), stderr)
    }

    pub(super) fn stop(self) -> String {
        let (code, stderr) = self.end(libc::SIGTERM);
        assert_eq!(code, Some(0), "{stderr}");
        stderr
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

pub(super) struct Upstream(pub TcpListener);

impl Upstream {
    pub(super) fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    pub(super) fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    /// The next connection, and its request as text.
    pub(super) fn accept(&self) -> (Peer, String) {
        let mut peer = Peer::new(self.0.accept().unwrap().0);
        let request = peer.text();
        (peer, request)
    }

    /// Answers the next request, and returns it. `status` may go on with headers.
    pub(super) fn answer(&self, status: &str, body: impl AsRef<[u8]>) -> String {
        let (mut peer, request) = self.accept();
        let length = body.as_ref().len();
        peer.write(format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"));
        peer.write(body);
        request
    }
}

pub(super) struct Peer(BufReader<TcpStream>);

impl Peer {
    fn new(socket: TcpStream) -> Self {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(socket))
    }

    pub(super) fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    pub(super) fn begin_stream(&mut self) {
        self.write(
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n",
        );
    }

    pub(super) fn event(&mut self, data: impl std::fmt::Display) {
        let event = format!("data: {data}\n\n");
        self.write(format!("{:x}\r\n{event}\r\n", event.len()));
    }

    /// All up to and including the first line that ends with `end`.
    pub(super) fn until(&mut self, end: &str) -> String {
        let mut text = String::new();
        while !text.ends_with(end) {
            assert_ne!(self.0.read_line(&mut text).unwrap(), 0, "no {end:?} in {text:?}");
        }
        text
    }

    pub(super) fn rest(&mut self) -> String {
        std::io::read_to_string(&mut self.0).unwrap()
    }

    /// The head and body of a message of known length.
    pub(super) fn message(&mut self) -> (String, Vec<u8>) {
        let head = self.until("\r\n\r\n");
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut body).unwrap();
        (head, body)
    }

    pub(super) fn text(&mut self) -> String {
        let (head, body) = self.message();
        head + str::from_utf8(&body).unwrap()
    }

    pub(super) fn json(&mut self) -> Value {
        serde_json::from_slice(&self.message().1).unwrap()
    }
}
