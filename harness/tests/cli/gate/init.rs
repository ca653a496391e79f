use super::*;

#[test]
fn init_finds_the_recordings_and_writes_a_gate_that_works() {
    let (folder, order) = (Folder::new(), order(&[found(), found()]).to_string());
    assert_has(&folder.refused(&["init"]), "found no recording");
    for path in ["tests/tapes/a.json", "tests/tapes/more/b.json", "it's \"odd\".json", "node_modules/c.json"]
    {
        folder.write(&path.replace('"', if cfg!(windows) { "" } else { "\"" }), &order);
    }
    folder.write("package.json", "{}").write("tests/settings.yaml", "a: 1");
    let ran = folder.run(&["init"]);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    assert_has(&ran.stdout, "for 3 conversations");
    assert_has(&folder.read("toolfare.toml"), "  \"tests/tapes\",\n]");
    assert_has(&folder.read("toolfare.toml"), "input_tokens = \"+5%\" # now 300 (recorded)");

    let update = shlex::split(ran.stdout.lines().last().unwrap()).unwrap();
    let update = Vec::from_iter(update.iter().skip(1).map(String::as_str));
    assert_eq!(folder.run(&update).code, 0);
    let check = &update[..update.len() - 1];
    assert_has(
        &folder.read(".github/workflows/toolfare.yml"),
        &format!("run: \"toolfare {}\"", check.join(" ")),
    );
    assert_eq!([0, 50].map(|tokens| folder.run(&[check, &["--set", &longer(tokens)]].concat()).code), [0, 1]);
    assert_has(&folder.refused(&["init"]), "exists already");
}

#[test]
fn below_the_top_of_a_repository_the_workflow_goes_to_the_top() {
    let folder = Folder::new();
    folder.write(".git/HEAD", "").write("bots/shop/tapes/a.json", order(&[]).to_string());
    let mut init = folder.command(&["init", "--", "python", "my agent.py"]);
    assert!(init.current_dir(folder.path().join("bots/shop")).output().unwrap().status.success());
    let workflow = folder.read(".github/workflows/toolfare.yml");
    assert_has(&workflow, "working-directory: \"bots/shop\"");
    assert_has(&workflow, " -- python 'my agent.py'\"");
}

#[test]
fn the_workflow_installs_from_the_repository_that_is_named() {
    for (typed, written) in [
        ("https://example.com/team/toolfare.git", "https://example.com/team/toolfare.git"),
        ("https://ci:hunter2@example.com:8443/toolfare", "https://example.com:8443/toolfare"),
        ("https://ci:hun/ter@2@example.com/toolfare?token=hunter2", "https://example.com/toolfare"),
        ("ci:hunter2@example.com/team/toolfare", "https://example.com/team/toolfare"),
        ("git@example.com:team/toolfare.git", "https://example.com/team/toolfare.git"),
        ("ssh://git@example.com:2222/team/toolfare", "https://example.com/team/toolfare"),
        ("example.com/team/toolfare", "https://example.com/team/toolfare"),
        ("team/toolfare", "https://github.com/team/toolfare"),
        ("file:///srv/git/toolfare", "file:///srv/git/toolfare"),
    ] {
        let folder = Folder::new();
        folder.write("a.json", order(&[]).to_string());
        let ran = folder.run(&["init", "--repository", &format!("{typed}#v2.1")]);
        let workflow = folder.read(".github/workflows/toolfare.yml");
        assert_has(&workflow, &format!("cargo install --locked --git {written} --rev v2.1 toolfare"));
        assert_has(&workflow, "key: toolfare-v2.1-");
        assert_has(&ran.stdout, &format!("It installs toolfare from {written}, "));
        assert_eq!(ran.stdout.contains("hosted runner lacks"), typed.starts_with("file:"));
    }
    for (typed, remedy) in [
        ("toolfare", "give a git URL"),
        ("../none", "give a git URL"),
        ("team/toolfare#${{ x }}", "name a commit"),
    ] {
        assert_has(&Folder::new().refused(&["init", "--repository", typed]), remedy);
    }
}
