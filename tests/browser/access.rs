//! The page on a phone, and by keyboard.

use kubetrial::testing::{node, pod};
use serde_json::{Value, json};

use crate::chromium::Page;
use crate::tables::ask;
use crate::{NONE, report_on};

/// The elements that stick out of the window, or that hide a part of their text.
const CUT_OFF: &str = "
  document.querySelectorAll('details').forEach((it) => it.open = true);
  [...document.querySelectorAll('body *')]
    .filter((it) => it.checkVisibility() && !it.closest('thead'))
    .filter((it) => it.getBoundingClientRect().right > document.documentElement.clientWidth + 1
      || getComputedStyle(it).overflowX !== 'visible' && it.scrollWidth > it.clientWidth + 1)
    .map((it) => it.outerHTML.slice(0, 100))";
const FOCUSED: &str = "document.activeElement.id || document.activeElement.textContent";

/// Thirty workloads with long names lose their node.
fn long_page() -> Page {
    let long = "x".repeat(200);
    let apps = (0..30).map(|it| {
        let name = format!("{long}-{it}");
        json!(pod(&format!("shop/{name}")).owned_by("ReplicaSet", &name).on(&long))
    });
    let scratch = support::Scratch::default();
    let steps = scratch.write("steps.yaml", format!("steps: [{{drain: {{nodes: [{long}]}}}}]"));
    report_on(apps.chain([json!(node(&long).zone(&long))]).collect(), &["--scenario", &steps])
}

fn tab_to(page: &mut Page, wanted: &str) {
    let found = (0..100).any(|_| {
        page.press("Tab");
        page.evaluate(FOCUSED).as_str().is_some_and(|it| it.starts_with(wanted))
    });
    assert!(found, "the keyboard does not reach {wanted}");
}

#[test]
fn nothing_is_cut_off_on_a_phone() {
    let commands = [
        "trial plugin.wasm --policy policy.yaml",
        "drain node-a1 node-b1 node-c1 node-a2",
        "outage",
        "fit deployment.yaml",
        "why --cluster examples/pending.yaml",
        "consolidate",
        "compare --policy policy.yaml --policy other.yaml",
    ];
    for mut page in commands.into_iter().map(|it| ask(it).0).chain([long_page()]) {
        page.narrow();
        assert_eq!(page.evaluate(CUT_OFF), json!([]), "{}", page.evaluate("document.title"));
    }
}

#[test]
fn the_keyboard_reaches_every_control_in_order() {
    let mut page = long_page();
    let controls = "[...document.querySelectorAll('button, input, summary, pre')]
        .filter((it) => it.checkVisibility())";
    let count = page.evaluate(&format!("{controls}.length")).as_u64().unwrap();
    assert!(count > 10);
    for place in 0..count {
        page.press("Tab");
        assert_eq!(page.evaluate(&format!("{controls}.indexOf(document.activeElement)")), place);
        let outline = page.evaluate("getComputedStyle(document.activeElement).outlineStyle");
        assert_ne!(outline, Value::from("none"));
    }
}

#[test]
fn focus_follows_each_action_and_survives_the_last_page() {
    let mut page = long_page();
    tab_to(&mut page, "Trace 30 pods");
    page.press("Enter");
    assert_eq!(page.evaluate(FOCUSED), "details-title");
    tab_to(&mut page, "next");
    for _ in 0..2 {
        page.press("Enter");
        assert_eq!(page.texts("#shown"), ["26 to 30 of 30"]);
        assert_eq!(page.evaluate(FOCUSED), "next");
    }
    tab_to(&mut page, "Show all");
    page.press("Enter");
    assert_eq!(page.evaluate(FOCUSED), "details-title");

    tab_to(&mut page, "List them all");
    page.press("Enter");
    assert_eq!(page.evaluate(FOCUSED), "details-title");
    assert_eq!(page.evaluate("document.querySelector('#table th').textContent"), "workload");
    assert_eq!(page.texts("#shown"), ["1 to 25 of 30"]);
    assert_eq!(page.complaints(), NONE);
}
