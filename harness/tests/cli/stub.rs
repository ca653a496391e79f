//! A server on loopback that answers with whatever bytes a test chooses.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

#[derive(Clone)]
pub(crate) struct Seen {
    /// In lower case.
    pub head: String,
    pub body: Value,
}

pub(crate) struct Stub {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    closed: Arc<AtomicBool>,
}

impl Stub {
    /// `answer` gets each POST's number, from 0, and its connection.
    pub(crate) fn new(answer: impl Fn(usize, &mut TcpStream) + Send + Sync + 'static) -> Self {
        Self::dying_after(usize::MAX, answer)
    }

    /// Stops listening at the first connection after so many POSTs.
    pub(crate) fn dying_after(
        most: usize,
        answer: impl Fn(usize, &mut TcpStream) + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let stub = Self { url, seen: Arc::default(), closed: Arc::default() };
        let (answer, seen, closed) = (Arc::new(answer), stub.seen.clone(), stub.closed.clone());
        thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let mut seen = seen.lock().unwrap();
                if seen.len() >= most || closed.load(Ordering::Relaxed) {
                    return;
                }
                let Some(request) = read_post(&socket) else {
                    respond(&mut socket, "404 Not Found", "");
                    continue;
                };
                let (number, answer) = (seen.len(), answer.clone());
                seen.push(request);
                thread::spawn(move || answer(number, &mut socket));
            }
        });
        stub
    }

    pub(crate) fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::Relaxed);
    }
}

fn read_post(socket: &TcpStream) -> Option<Seen> {
    let (mut reader, mut head) = (BufReader::new(socket), String::new());
    while reader.read_line(&mut head).ok()? > 2 {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "))?.parse().ok()?;
    let mut body = vec![0; length];
    reader.read_exact(&mut body).ok()?;
    Some(Seen { head, body: serde_json::from_slice(&body).ok()? })
}

/// `status` may go on with header lines. The body lasts until the connection closes.
pub(crate) fn respond(socket: &mut TcpStream, status: &str, body: &str) {
    // The driver may have given up already.
    let _ = write!(socket, "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{body}");
}

/// Returns once the driver has closed the connection.
pub(crate) fn hang(socket: &mut TcpStream) {
    let _ = socket.read(&mut [0]);
}
