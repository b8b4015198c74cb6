//! The manual's examples do what it says. Those in Rust are documentation tests.

use std::fs;

use support::manual::{Example, Needs, Workdir, examples, scripts};
use support::{assert_says, kubetrial, repository};

fn in_language(language: &str) -> Vec<Example> {
    let found: Vec<_> = examples().into_iter().filter(|it| it.language == language).collect();
    assert!(!found.is_empty(), "there is no example in {language}");
    found
}

#[test]
fn every_example_is_in_a_language_that_is_tested() {
    let documentation_tests = ["host/src/lib.rs", "guest-sdk/src/lib.rs"]
        .map(|file| fs::read_to_string(repository(file)).unwrap())
        .concat();
    for Example { page, language, .. } in examples() {
        match language.as_str() {
            "rust" => assert_says(&documentation_tests, &format!("include_str!(\"../../{page}\")")),
            "sh" | "go" | "text" | "yaml" | "json" | "wit" => {}
            other => panic!("nothing tests the {other:?} example in {page}"),
        }
    }
}

#[test]
fn commands_succeed_and_print_what_is_shown() {
    let run = |it: Example| (it.page, Workdir::default().run(&it.text));
    let printed: Vec<_> = scripts(Needs::Nothing).into_iter().map(run).collect();
    let demo = kubetrial(["demo"]).exits(0).stdout;
    for shown in in_language("text") {
        let on_its_page = printed.iter().filter(|(page, _)| *page == shown.page);
        let output: String = on_its_page.map(|(_, output)| output.as_str()).collect();
        assert_says(output + &demo, &shown.text);
    }
}

#[test]
fn continuous_integration_runs_the_rules_that_are_shown() {
    let script = fs::read_to_string(repository(".ci/run")).unwrap();
    let rule = |line: &str| Some(line.strip_prefix("make ")?.split(' ').next()?.to_owned());
    let run: Vec<_> = script.lines().filter_map(rule).collect();
    for Example { page, text, .. } in scripts(Needs::Make) {
        for shown in text.lines().filter_map(rule) {
            assert!(run.contains(&shown), "{page} shows make {shown}, but only {run:?} are run");
        }
    }
}

#[test]
fn configurations_and_dumps_are_accepted() {
    let workdir = Workdir::default();
    let schedule = "kubetrial schedule --cluster cluster.json --pod deployment.yaml";
    let trial = "kubetrial trial --cluster examples/cluster.yaml --seed 0";
    let config = "--config shown.yaml --skip-extenders --plugin cool_nodes.wasm";
    for Example { page, text, .. } in in_language("yaml") {
        workdir.0.write("shown.yaml", text);
        let (command, answer) = match page.as_str() {
            "docs/scenarios.md" => (format!("{trial} --scenario shown.yaml"), "Steps"),
            "docs/cases.md" => ("kubetrial test shown.yaml".into(), "1 passed"),
            "docs/autoscaler.md" => {
                (format!("{trial} --autoscaler shown.yaml -o json || true"), "node-removed")
            }
            _ => (format!("{schedule} {config}"), "Placed "),
        };
        assert_says(workdir.run(&command), answer);
    }
    // That page has the Lease's ledger, which its own test reads.
    for dump in in_language("json").into_iter().filter(|it| it.page != "docs/live-descheduler.md") {
        workdir.0.write("shown.json", dump.text);
        assert_says(workdir.run(&format!("{schedule} --cluster shown.json")), "Placed ");
    }
}

#[test]
fn the_world_that_is_shown_is_the_python_examples() {
    let world = fs::read_to_string(repository("examples/python/world.wit")).unwrap();
    in_language("wit").iter().for_each(|shown| assert_eq!(shown.text, world));
}

/// Those files are vetted, and the install tests build and run them.
#[test]
fn the_go_that_is_shown_is_from_files_that_are_run() {
    let files = ["examples/go/restarts/main.go", "tests/install/go-guest/siblings.go"];
    let code = files.map(|file| fs::read_to_string(repository(file)).unwrap()).concat();
    in_language("go").iter().for_each(|shown| assert_says(&code, &shown.text));
}

#[test]
fn the_reference_has_every_accessor_of_both_sdks() {
    let reference = fs::read_to_string(repository("docs/reference.md")).unwrap();
    for (file, before_name) in [
        ("guest-sdk/src/cluster/pod.rs", "    pub fn "),
        ("guest-sdk/src/cluster/node.rs", "    pub fn "),
        ("guest-sdk/go/pod.go", "func (p Pod) "),
        ("guest-sdk/go/node.go", "func (n Node) "),
    ] {
        let code = fs::read_to_string(repository(file)).unwrap();
        let names =
            code.lines().filter_map(|it| it.strip_prefix(before_name)?.split(['(', '<']).next());
        let missing: Vec<_> =
            names.filter(|name| !reference.contains(&format!("`{name}`"))).collect();
        assert!(code.contains(before_name) && missing.is_empty(), "{file}: {missing:?}");
    }
}

#[test]
fn the_examples_in_the_help_succeed() {
    let questions = ["drain", "outage", "fit", "why", "consolidate", "compare"];
    let others = ["trial", "deschedule", "schedule", "demo", "inspect", "plugins", "new"];
    for command in others.into_iter().chain(questions).chain(["test", "fuzz"]) {
        let help = kubetrial([command, "--help"]).exits(0).stdout;
        let (_, examples) = help.split_once("Examples:\n").expect(&help);
        assert_says(examples, &format!("kubetrial {command}"));
        Workdir::default().run(examples);
    }
}
