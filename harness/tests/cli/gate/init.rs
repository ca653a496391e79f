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
