//! The HTML report in a real browser.

mod access;
mod chromium;
mod tables;

use chromium::Page;
use kubetrial::testing::{node, pod};
use serde_json::{Value, json};
use support::{Scratch, assert_says, guest, kubetrial};

const ROWS: &str = "#table tbody tr";
const NONE: [&Value; 0] = [];

fn report_on(objects: Vec<Value>, args: &[&str]) -> Page {
    let scratch = Scratch::default();
    let dump = scratch.write("cluster.json", json!({"kind": "List", "items": objects}).to_string());
    let run = kubetrial([&["trial", "--cluster", &dump, "-o", "html"], args].concat());
    assert!(matches!(run.status, Some(0 | 1)), "{}", run.stderr);
    Page::open(&run.stdout)
}

#[test]
fn the_demos_page_leads_with_the_verdict_and_can_be_searched() {
    let mut page = Page::open(&kubetrial(["demo", "-o", "html"]).exits(0).stdout);
    assert_eq!(
        page.texts("body > :first-child h1"),
        ["fail Do not run PackTight on this cluster as it is."]
    );
    assert_eq!((page.count("#picture rect.before"), page.count("#picture rect.after")), (6, 6));
    assert_eq!(page.count(".stack"), 10);
    assert_eq!(page.texts("#picture text.changed"), ["53% → 58%", "13% → 8%"]);
    page.click("pods");
    assert_eq!(page.texts("#picture text.changed"), ["4 → 5", "3 → 2"]);

    assert_eq!(page.count(ROWS), 11);
    page.search("K8S2V moved");
    assert_eq!(page.texts("#table tbody td:nth-child(2)"), ["shop/search-68f4-k8s2v"]);
    page.search("no such thing");
    assert_eq!(page.texts("#shown"), ["Nothing matches."]);
    page.click("Trace 1 pod");
    assert_eq!(page.texts("#table td[data-outcome]"), ["same node"; 10]);
    page.click("Nodes");
    page.search("zone-b");
    assert_eq!(page.texts("#table tbody td:first-child"), ["node-b1", "node-b2"]);
    assert_eq!(page.complaints(), NONE);
}

#[test]
fn hostile_text_stays_text() {
    let hostile = r#"</script><!--<script>"'><img src=x onerror="document.title='taken'"><b>&amp;"#;
    let objects = vec![
        json!(node(hostile).zone(hostile)),
        json!(node("other").zone("other").cordoned()),
        json!(pod(&format!("shop/{hostile}")).owned_by("Job", hostile).on(hostile)),
        json!(pod("shop/bare\u{202e}").bare().on(hostile)),
    ];
    let args = json!({"namespace": "shop", "says": hostile}).to_string();
    let mut page = report_on(objects, &[&guest("trial-guest"), "--only=Reckless", "--args", &args]);
    page.evaluate("document.querySelectorAll('details').forEach((it) => it.open = true)");
    assert_eq!((page.count("img, b"), page.count("script")), (0, 2));
    assert_eq!(page.evaluate("document.title"), "WARN: trial of Reckless");
    for place in [".finding dd", "#zones td", "#table td.wraps", "#picture svg", "#plugins pre"] {
        assert_says(page.texts(place).concat(), hostile);
    }
    assert_says(page.texts(ROWS).concat(), r"shop/bare\u{202e}");
    page.search("onerror refused");
    assert_eq!(page.texts("#shown"), ["Nothing matches."]);
    page.search("<img round");
    assert_eq!(page.count(ROWS), 10);
    assert_eq!(page.complaints(), NONE);
}

#[test]
fn five_thousand_nodes_make_a_small_page() {
    let objects = (0..5000).flat_map(|number| {
        let name = format!("node-{number:04}");
        let web =
            pod(&format!("shop/web-{number:04}")).requests("cpu", &format!("{}m", number % 4000));
        [json!(node(&name).zone(&format!("zone-{}", number % 3))), json!(web.bare().on(&name))]
    });
    let args = [&guest("trial-guest"), "--only=Reckless", "--args", "namespace: shop"];
    let mut page = report_on(objects.collect(), &args);
    assert_eq!(page.count("#picture path.after"), 3);
    assert_eq!(page.texts("#shown"), ["1 to 25 of 5,000"]);
    page.click("Next");
    assert_eq!(page.texts("#shown"), ["26 to 50 of 5,000"]);
    page.search("web-4999");
    assert_eq!(page.texts("#table tbody td:nth-child(2)"), ["shop/web-4999"]);
    page.search("zone-1");
    page.click("Nodes");
    assert_eq!(page.texts("#shown"), ["1 to 25 of 1,667"]);
    assert!(page.count("*") < 1000, "{} elements", page.count("*"));
    assert_eq!(page.complaints(), NONE);
}
