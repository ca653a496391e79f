//! A server of known delay: `delay PORT MILLISECONDS REPLY`. Each connection has a thread, whose sleep
//! is finer than an event loop's timers.

use std::io::{BufRead, BufReader, Read, Result, Write, copy, sink};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

fn serve(mut socket: &TcpStream, delay: Duration, response: &str) -> Result<()> {
    socket.set_nodelay(true)?;
    let (mut reader, mut line, mut length) = (BufReader::new(socket), String::new(), 0);
    while reader.read_line(&mut line)? > 0 {
        if let Some(value) = line.strip_prefix("content-length:") {
            length = value.trim().parse().expect("a length");
        } else if line == "\r\n" {
            copy(&mut reader.by_ref().take(std::mem::take(&mut length)), &mut sink())?;
            thread::sleep(delay);
            socket.write_all(response.as_bytes())?;
        }
        line.clear();
    }
    Ok(())
}

fn main() -> Result<()> {
    let [_, port, delay, reply] = &Vec::from_iter(std::env::args())[..] else { panic!("three arguments") };
    let delay = Duration::from_millis(delay.parse().expect("whole milliseconds"));
    let response: &str = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{reply}", reply.len()).leak();
    for socket in TcpListener::bind((Ipv4Addr::LOCALHOST, port.parse().expect("a port")))?.incoming() {
        let socket = socket?;
        thread::spawn(move || serve(&socket, delay, response));
    }
    Ok(())
}
