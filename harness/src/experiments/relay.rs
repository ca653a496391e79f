//! The two ends that join a test in another process to `run` or `record`.
//!
//! A test suite makes its clients once, so their base URL cannot change, while each test has a server of its
//! own. The [`relay`] keeps one address and passes each connection to the present test's server. The
//! [`stand_in`] is that server's command, and lasts as long as the test.

use std::collections::BTreeMap;
use std::env;
use std::io::{self, stdin};
use std::net::Ipv4Addr;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy, copy_buf, sink};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Builder;
use tokio::sync::watch;
use toolfare_mock_providers::TOOL_RESULTS_PATH;
use toolfare_wire::{ApiError, Protocol};

use super::record::Target;
use crate::engine::child;
use crate::failure::Failure;
use crate::output;

const NO_TEST: &str = "toolfare has no recording to answer from. Only a test with the toolfare marker, and its \
    function-scoped fixtures during set-up, may call a model.";

/// Prints one line of JSON: the `urls` that it listens at, one for each target, and the variables to set, with
/// `null` for those to remove. Each line of stdin then gives the URL to pass each on to, or none, and is
/// answered with an empty line. It ends with stdin.
pub(crate) fn relay(targets: &[Target]) -> Result<(), Failure> {
    let broken = |error: io::Error| Failure::Run(format!("cannot relay: {error}"));
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().map_err(broken)?;
    let (servers, mut urls) = (watch::Sender::new(Arc::<[String]>::default()), Vec::new());
    for place in 0..targets.len().max(1) {
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).map_err(broken)?;
        urls.push(format!("http://{}", listener.local_addr().map_err(broken)?));
        let servers = servers.subscribe();
        runtime.spawn(async move {
            loop {
                if let Ok((client, _)) = listener.accept().await {
                    // A client or a server that has gone concerns that connection alone.
                    tokio::spawn(pass_on(client, servers.borrow().get(place).cloned()));
                }
            }
        });
    }
    output::print(&format!("{}\n", json!({"urls": urls, "env": variables(targets, &urls)})))?;
    for line in stdin().lines() {
        let addresses =
            |line: String| line.split_whitespace().map(|url| url.replace("http://", "")).collect();
        servers.send_replace(line.map(addresses).map_err(broken)?);
        output::print("\n")?;
    }
    Ok(())
}

/// What `run`, or with targets `record`, would change for a command whose server were at `urls`.
fn variables(targets: &[Target], urls: &[String]) -> BTreeMap<String, Option<String>> {
    let words = &["test".into()];
    let mut command = Target::command(targets, urls, words);
    if targets.is_empty() {
        command = child::command(words, &urls[0], &Protocol::ALL);
        child::keep_offline(&mut command, &[]);
        command.env("TOOLFARE_TOOLS_URL", format!("{}{TOOL_RESULTS_PATH}", urls[0]));
    }
    let variables = command.get_envs();
    variables
        .map(|(name, value)| (name.display().to_string(), value.map(|it| it.display().to_string())))
        .collect()
}

async fn pass_on(mut client: TcpStream, server: Option<String>) -> io::Result<()> {
    let Some(address) = server else { return refuse(client).await };
    let mut server = TcpStream::connect(address).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut from_client, mut to_client), (from_server, mut to_server)) = (client.split(), server.split());
    let requests = async {
        copy(&mut from_client, &mut to_server).await?;
        to_server.shutdown().await
    };
    let responses = async {
        let (mut from_server, mut status) = (BufReader::new(from_server), String::new());
        from_server.read_line(&mut status).await?;
        // A connection that a client kept would outlive its test's server, and perhaps its event loop.
        if status.split(' ').nth(1).is_some_and(|code| !code.starts_with('1')) {
            status += "connection: close\r\n";
        }
        to_client.write_all(status.as_bytes()).await?;
        copy_buf(&mut from_server, &mut to_client).await?;
        to_client.shutdown().await
    };
    tokio::try_join!(requests, responses).map(drop)
}

/// With a status that no SDK tries again.
async fn refuse(mut client: TcpStream) -> io::Result<()> {
    let body = Protocol::OpenAiChat.encode_error(&ApiError {
        status: 400,
        message: NO_TEST.into(),
        ..ApiError::default()
    });
    let head = format!(
        "HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
        body.len()
    );
    client.readable().await?;
    client.write_all(&[head.as_bytes(), &body].concat()).await?;
    // Closing before the request is read would reset the connection.
    copy(&mut client, &mut sink()).await.map(drop)
}

/// When the process that a stand-in stands for began. It may have put the time in a prompt at any moment since.
pub(super) fn began() -> Option<Timestamp> {
    Timestamp::from_second(env::var("TOOLFARE_TESTS_BEGAN").ok()?.parse().ok()?).ok()
}

/// Prints its environment as one line of JSON, and succeeds if the next line of stdin is `passed`.
pub(crate) fn stand_in() -> Result<(), Failure> {
    let variables = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    output::print(&format!("{}\n", json!({"env": BTreeMap::from_iter(variables)})))?;
    match stdin().lines().next() {
        Some(Ok(line)) if line == "passed" => Ok(()),
        _ => std::process::exit(1),
    }
}
