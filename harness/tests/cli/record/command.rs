//! Recording the user's command.

use super::rig::Upstream;
use crate::support::Folder;

#[test]
fn the_command_keeps_its_key_and_only_the_named_sdk_is_pointed_at_the_proxy() {
    let (folder, upstream) = (Folder::new(), Upstream::new());
    let script = r#"echo "$ANTHROPIC_BASE_URL $ANTHROPIC_API_KEY ${OPENAI_BASE_URL-unset}""#;
    let arguments = ["--out", "traces", "--sdk", "anthropic", "--", "sh", "-c", script];
    let mut command = folder.command(&[&["record", "--upstream", &upstream.url()], &arguments[..]].concat());
    let output = command.env("ANTHROPIC_API_KEY", "real").env_remove("OPENAI_BASE_URL").output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    let (url, printed) = stdout.split_once('\n').unwrap();
    assert_eq!(printed, format!("{url} real unset\n"));
    assert_eq!(output.status.code(), Some(3));
    assert!(String::from_utf8(output.stderr).unwrap().contains("called no model through the proxy"));
}

#[test]
fn a_command_that_fails_exits_3() {
    let (folder, upstream) = (Folder::new(), Upstream::new());
    let ran =
        folder.run(&["record", "--upstream", &upstream.url(), "--out", "traces", "--", "sh", "-c", "exit 7"]);
    assert_eq!(ran.code, 3);
    assert!(ran.stderr.contains("exited with code 7"), "{}", ran.stderr);
}
