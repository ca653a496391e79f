//! How the binary behaves in a shell, whatever the command.

use std::process::Stdio;

use crate::support::Folder;

fn command_names(folder: &Folder) -> Vec<String> {
    let help = folder.run(&["--help"]).stdout;
    let listed = help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).map(str::to_owned).collect()
}

#[test]
fn every_commands_help_has_an_example_of_it() {
    let folder = Folder::new();
    let names = command_names(&folder);
    assert!(names.contains(&"run".to_owned()) && names.contains(&"completions".to_owned()));
    for name in names {
        let help = folder.run(&[&name, "--help"]).stdout;
        let examples = help.split_once("\nExample").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("toolfare {name}")), "{help}");
    }
}

#[test]
fn completions_name_every_command_in_each_shell() {
    let folder = Folder::new();
    let names = command_names(&folder);
    for shell in ["bash", "zsh", "fish", "PowerShell", "elvish"] {
        let script = folder.run(&["completions", shell]).stdout;
        assert!(names.iter().all(|name| script.contains(name)) && script.contains("variant"), "{shell}");
    }
    assert!(folder.refused(&["completions", "csh"]).contains("bash"));
}

#[test]
fn no_color_wins_over_a_terminal_that_has_colours() {
    let folder = Folder::new();
    let has_escape_codes = |arguments: &[&str], no_color: &str| {
        let mut command = folder.command(arguments);
        let output = command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).output().unwrap();
        output.stdout.contains(&0x1b) || output.stderr.contains(&0x1b)
    };
    assert!(has_escape_codes(&["--help"], ""));
    for arguments in [&["--help"][..], &["run", "--misspelt"], &["run", "credit-note"]] {
        assert!(!has_escape_codes(arguments, "1"), "{arguments:?}");
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let folder = Folder::new();
    let commands = [
        &["--help"][..],
        &["completions", "bash"],
        &["inspect", "credit-note"],
        &["run", "credit-note", "--json"],
    ];
    for arguments in commands {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = folder.command(arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(0), "{arguments:?}: {stderr}");
        assert!(stderr.lines().all(|line| line.starts_with("Wrote ")), "{arguments:?}: {stderr}");
    }
}
