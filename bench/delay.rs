//! A server of known delay: `delay PORT MILLISECONDS REPLY`. It never sleeps, so no timer makes it late,
//! and it needs a core to itself. It takes requests that are sent one at a time and fit in one read.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Result, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

fn main() -> Result<()> {
    let [_, port, delay, reply] = &Vec::from_iter(std::env::args())[..] else { panic!("three arguments") };
    let delay = Duration::from_millis(delay.parse().expect("whole milliseconds"));
    let response = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{reply}", reply.len());
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.parse().expect("a port")))?;
    listener.set_nonblocking(true)?;
    let (mut idle, mut asked) = (VecDeque::<TcpStream>::new(), VecDeque::<(Instant, TcpStream)>::new());
    let mut request = [0; 4096];
    loop {
        while let Ok((socket, _)) = listener.accept() {
            socket.set_nonblocking(true)?;
            socket.set_nodelay(true)?;
            idle.push_back(socket);
        }
        for _ in 0..idle.len().min(64) {
            let Some(mut socket) = idle.pop_front() else { break };
            match socket.read(&mut request) {
                Ok(1..) => asked.push_back((Instant::now() + delay, socket)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => idle.push_back(socket),
                _ => {}
            }
        }
        while let Some((_, mut socket)) = asked.pop_front_if(|(due, _)| *due <= Instant::now()) {
            if socket.write_all(response.as_bytes()).is_ok() {
                idle.push_back(socket);
            }
        }
    }
}
