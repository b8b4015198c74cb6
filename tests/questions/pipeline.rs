//! Baselines, Markdown and JUnit.

use kubetrial::testing::{node, pod};
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};
use support::{assert_says, guest};

use crate::rig::*;

fn stranded(replicas: &[&str]) -> Dump {
    Dump::of(&["a"]).with(pooled("tiny").allocatable("cpu", "10m")).app("web", "100m", replicas)
}

fn baseline(report: &Value) -> String {
    format!("@baseline.json={report}")
}

/// Each finding that is more than a note, such as `new left-pending ReplicaSet shop/web`.
fn charges(report: &Value) -> Vec<String> {
    let grave = report["findings"].as_array().unwrap().iter().filter(|it| it["severity"] != "note");
    let words = |it: &Value| {
        let age = if it["known"] == true { "known" } else { "new" };
        format!("{age} {} {}", it["kind"], column(&it["workloads"], "workload"))
            .replace(['"', '[', ']'], "")
    };
    grave.map(words).collect()
}

#[test]
fn only_new_findings_fail() {
    let drain =
        |dump: Dump, more: &[&str]| dump.ask(&[&["drain", "a", "-o", "json"], more].concat());
    let before = drain(stranded(&["a"]), &[]).exits(1).json();
    let known = ["--baseline", &baseline(&before)];
    let same =
        drain(stranded(&["a"]), &[&known[..], &["--fail-on", "warn"]].concat()).exits(0).json();
    assert_eq!(
        (&same["verdict"], charges(&same)),
        (&json!("warn"), vec!["known left-pending ReplicaSet shop/web".into()])
    );
    drain(stranded(&["a"]), &["--baseline", &baseline(&same)]).exits(0);

    let renamed =
        pod("shop/web-x7k2p").owned_by("ReplicaSet", "web").requests("cpu", "100m").on("a");
    drain(stranded(&[]).with(renamed), &known).exits(0);
    let other = drain(stranded(&["a"]).app("api", "1", &["a"]), &known).exits(1).json();
    assert_eq!(
        charges(&other),
        ["new left-pending ReplicaSet shop/api", "known left-pending ReplicaSet shop/web"]
    );
    let worse = drain(stranded(&["a", "a", "tiny"]), &known).exits(1).json();
    assert_eq!(charges(&worse), ["new left-pending ReplicaSet shop/web"]);
    let lenient = drain(stranded(&["a"]), &["--severity", "left-pending=warn"]).exits(0).json();
    drain(stranded(&["a"]), &["--baseline", &baseline(&lenient)]).exits(1);
}

#[test]
fn a_baseline_covers_what_its_other_seeds_found() {
    // There is room for either pod, and the seed says which is evicted first.
    let dump =
        Dump::of(&["a", "b"]).app("x", "2", &["a"]).app("y", "2", &["a"]).app("z", "2", &["b"]);
    let mut report = dump.ask(&["drain", "a", "-o", "json"]).exits(1).json();
    assert_eq!(column(&report["inOtherSeeds"], "kind"), json!(["left-pending"]));
    dump.ask(&["drain", "a", "--baseline", &baseline(&report)]).exits(0);
    report["inOtherSeeds"] = json!([]);
    dump.ask(&["drain", "a", "--baseline", &baseline(&report)]).exits(1);
}

#[test]
fn an_outage_is_held_against_its_baseline_case_by_case_and_a_release_by_workload() {
    let outage = |dump: Dump, more: &[&str]| {
        dump.ask(&[&["outage", "--each", "node", "-o", "json"], more].concat())
    };
    let known = ["--baseline", &baseline(&outage(stranded(&["a"]), &[]).exits(1).json())];
    outage(stranded(&["a"]), &known).exits(0);
    outage(Dump::of(&["b"]).app("web", "100m", &["b"]), &known).exits(1);

    let fit = |replicas, more: &[&str]| {
        let release = format!("@release.json={}", deployment("web", replicas, "1"));
        Dump::of(&["a"]).ask(&[&["fit", &release, "-o", "json"], more].concat())
    };
    let known = ["--baseline", &baseline(&fit(5, &[]).exits(1).json())];
    fit(5, &known).exits(0);
    fit(6, &known).exits(1);
}

/// Users keep reports as baselines, so this text must never change, and every release must read it.
const STORED: &str = r#"{"cases": [{"name": "a",
  "findings": [{"kind": "left-pending", "severity": "fail", "pods": ["shop/web-old"],
                "workloads": [{"workload": "ReplicaSet shop/web", "podCount": 1}]}],
  "inOtherSeeds": [{"kind": "left-pending", "severity": "fail", "workload": "ReplicaSet shop/api", "podCount": 1},
                   {"kind": "of-a-later-release", "severity": "fail"}]}]}"#;

#[test]
fn a_stored_baseline_is_read_whole() {
    let stored = format!("@baseline.json={STORED}");
    let outage = |dump: Dump| dump.ask(&["outage", "--each", "node", "--baseline", &stored]);
    outage(stranded(&["a"]).app("api", "1", &["a"])).exits(0);
    outage(stranded(&["a"]).app("other", "1", &["a"])).exits(1);
}

#[test]
fn a_report_of_the_first_release_serves_but_no_other_file_and_no_failure_is_known() {
    let scenario = "@drain.yaml=steps: [{drain: {nodes: [a]}}]";
    let trial = |report: Value| {
        stranded(&["a"]).ask(&["trial", "--scenario", scenario, "--baseline", &baseline(&report)])
    };
    let naming = |pod: &str| json!({"findings": [{"kind": "left-pending", "severity": "fail", "pods": [pod]}]});
    trial(naming("shop/web-0")).exits(0);
    trial(naming("shop/other-0")).exits(1);
    assert_says(trial(json!({"kind": "List"})).exits(2).stderr, "this is no report with findings");

    let denied =
        ["trial", &guest("trial-guest"), "--only=Curious", "--args", "lists: Secret", "-o", "json"];
    let report = stranded(&["a"]).ask(&denied).exits(1).json();
    assert_eq!(
        stranded(&["a"]).ask(&[&denied[..], &["--baseline", &baseline(&report)]].concat()).json()["verdict"],
        "fail"
    );
}

const HOSTILE: &str = r#"<img src=x>]]>&amp;"|`**b**`_i_~~s~~[l](http://e.example) @team #1 \"#;

/// Each command, on a cluster in which every name is hostile.
fn in_every_report(format: &str) -> Vec<(Option<i32>, String)> {
    let name = format!("{HOSTILE}\n# h\u{1b}\u{ffff}");
    let replica = |suffix: &str| {
        pod(&format!("shop/{name}{suffix}")).owned_by("ReplicaSet", &name).requests("cpu", "3")
    };
    let dump = Dump::default()
        .with(pooled(&name).zone(&name))
        .with(node("tiny").allocatable("cpu", "1"))
        .with(replica("0").on(&name))
        .with(replica("1"));
    let release = format!("@release.json={}", deployment(&name, 9, "1"));
    let (reckless, args) =
        (guest("trial-guest"), json!({"namespace": "shop", "says": name}).to_string());
    let commands = [
        &["trial", &reckless, "--only=Reckless", "--args", &args][..],
        &["compare", &reckless, "--only=Reckless", "--args", &args, "--args", "namespace: none"],
        &["drain", "-l", "pool"],
        &["outage"],
        &["fit", &release],
        &["why"],
        &["consolidate"],
    ];
    let runs =
        commands.map(|command| dump.ask(&[command, &["--seed", "0", "-o", format]].concat()));
    runs.iter().for_each(|run| assert_ne!(run.status, Some(2), "{}", run.stderr));
    runs.map(|run| (run.status, run.stdout)).into()
}

#[test]
fn names_and_reasons_stay_text_in_markdown() {
    for (_, markdown) in in_every_report("markdown") {
        let (mut text, mut plain) = (String::new(), String::new());
        for event in
            Parser::new_ext(&markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
        {
            match event {
                Event::Text(part) => _ = (text += &part, plain += &part),
                Event::Code(part) => text += &part,
                Event::Start(Tag::Heading { level, .. }) => assert!(level as u8 >= 3, "{markdown}"),
                Event::Html(_) | Event::InlineHtml(_) => panic!("{markdown}"),
                Event::Start(
                    Tag::Link { .. } | Tag::Image { .. } | Tag::Emphasis | Tag::Strikethrough,
                ) => panic!("{markdown}"),
                _ => {}
            }
        }
        assert_says(&text, "img src=x>]]>&amp;");
        assert!(text.contains(HOSTILE) || markdown.contains("variant"), "{markdown}");
        assert!(
            !["@team", "#1", "http://", "\u{1b}"].iter().any(|it| plain.contains(it)),
            "{markdown}"
        );
    }
}

#[test]
fn junit_is_well_formed_and_has_a_failure_when_the_command_fails() {
    for (status, xml) in in_every_report("junit") {
        let document =
            roxmltree::Document::parse(&xml).unwrap_or_else(|why| panic!("{why}: {xml}"));
        let count = |tag: &str| {
            document.descendants().filter(|it| it.has_tag_name(tag)).count().to_string()
        };
        let suite = document.descendants().find(|it| it.has_tag_name("testsuite")).unwrap();
        assert_eq!(
            [suite.attribute("tests"), suite.attribute("failures")],
            [Some(&*count("testcase")), Some(&*count("failure"))]
        );
        let verdict = suite.first_element_child().unwrap();
        assert_eq!(
            verdict.children().any(|it| it.has_tag_name("failure")),
            status == Some(1),
            "{xml}"
        );
        assert_eq!(count("img"), "0");
    }
    let xml = stranded(&["a"]).ask(&["outage", "--each", "node", "-o", "junit"]).stdout;
    let document = roxmltree::Document::parse(&xml).unwrap();
    let cases = document.descendants().filter(|it| it.has_tag_name("testcase"));
    let cases: Vec<_> = cases
        .map(|it| {
            (
                it.attribute("name").unwrap(),
                it.first_element_child().unwrap().has_tag_name("failure"),
            )
        })
        .collect();
    assert_eq!(
        cases,
        [("verdict", true), ("node a", true), ("node tiny", false), ("fail left-pending", true)]
    );
}

#[test]
fn markdown_fits_a_comment_and_text_a_screen_however_much_goes_wrong() {
    let dump = (0..300).fold(Dump::of(&["a", "b"]), |dump, number| {
        let name = format!("app-{number}-{}", "x".repeat(40));
        let dump = dump.app(&name, "1", &["a", "a"]);
        if number % 2 == 0 { dump.budget(&name, &name, json!({"maxUnavailable": 0})) } else { dump }
    });
    let report = |format| {
        dump.ask(&["drain", "a", "--seed", "0", "--fixes", "0", "-o", format]).exits(1).stdout
    };
    assert!(report("markdown").len() < 20_000);
    assert!(report("text").lines().count() <= 45, "{}", report("text"));
}
