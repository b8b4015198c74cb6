use support::assert_says;

use crate::Project;

const HEAD: &str = "# Why this matters.\ncluster: ../cluster.yaml\nplugin: ../restarts.wasm\n";
const TAIL: &str = "\n# Ten is plenty.\nargs: {maxRestarts: 10} # too\n";

/// The file after an update, which then passes and is left alone.
#[track_caller]
fn updated(project: &Project, case: &str) -> String {
    assert_says(project.test(case, "--update").exits(0).stdout, "1 updated");
    let text = project.read("tests/case.yaml");
    assert_says(project.run("test tests --update").exits(0).stdout, "\n1 passed\n");
    assert_eq!(project.read("tests/case.yaml"), text);
    text
}

#[test]
fn only_the_expectations_are_rewritten() {
    let project = Project::with(&["restarts"]);
    let (wrong, right) =
        ("expect:\n  evictions: [shop/web-1]\n", "expect:\n  evictions:\n  - shop/web-0\n");
    assert_eq!(updated(&project, &format!("{HEAD}{wrong}{TAIL}")), format!("{HEAD}{right}{TAIL}"));
    let windows = |text: String| text.replace('\n', "\r\n");
    assert_eq!(
        updated(&project, &windows(format!("{HEAD}{TAIL}{wrong}"))),
        windows(format!("{HEAD}{TAIL}{right}"))
    );
    assert_eq!(
        updated(&project, &format!("{HEAD}{TAIL}")),
        format!("{HEAD}{TAIL}{right}  placements:\n    shop/new: b\n")
    );
    assert_says(
        updated(&project, &format!("{HEAD}{TAIL}expect:\n  verdict:\n")),
        "expect:\n  verdict: pass\n",
    );

    project.0.write(
        "case.json",
        r#"{"cluster": "cluster.yaml", "expect": {"placements": {"shop/new": "a"}}}"#,
    );
    project.run("test case.json --update").exits(0);
    assert_says(project.read("case.json"), r#""shop/new": "b""#);
}

#[test]
fn no_fault_is_recorded_and_nothing_is_written_after_an_error() {
    let project = Project::with(&["restarts", "faulty"]);
    let cluster =
        "cluster: [../cluster.yaml, {kind: Pod, metadata: {name: bare}}]\nplugin: ../faulty.wasm\n";
    for case in [
        format!("{cluster}only: [Shares]\n"),
        format!("{cluster}only: [Ranks]\nexpect: {{faults: []}}\n"),
    ] {
        project.test(&case, "--update").exits(1);
        assert_eq!(project.read("tests/case.yaml"), case);
    }

    let case = format!("{HEAD}{TAIL}");
    project.0.write("tests/later.yaml", format!("{HEAD}{TAIL}expect:\n  scores:\n"));
    assert_says(project.test(&case, "--update").exits(2).stderr, "nothing to write here");
    assert_eq!(project.read("tests/case.yaml"), case);
}
