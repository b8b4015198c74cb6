//! Whether kube-scheduler starts with each configuration.

use kubetrial::Host;
use kubetrial::scheduler::{Config, Scheduler};
use kubetrial::testing::{cluster, node};
use serde_json::Value;

use crate::text;

/// `docs/differences.md` has these.
const DIFFERENT: [&str; 9] = [
    "parallelism-whole-float",
    "pod-affinity-weight-whole-float",
    "extender-url-empty",
    "extender-url-no-scheme",
    "extender-url-other-scheme",
    "extender-url-malformed",
    "extender-timeout-two-hours",
    "extender-timeout-negative",
    "extender-tls-cert-without-key",
];

#[test]
fn what_kube_scheduler_refuses_gets_an_error_or_a_warning_and_the_rest_neither() {
    let (host, cluster) = (Host::new().unwrap(), cluster().with(node("a")).build().unwrap());
    let cases = std::fs::read_to_string(support::repository(
        "tests/conformance/configurations/cases.jsonl",
    ));
    let cases: Vec<Value> =
        cases.unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let differs = |case: &&Value| {
        let config = Config::from_yaml(&case["config"].to_string());
        let report = config.and_then(|config| Scheduler::new(&host, &config).run(&cluster));
        let is_silent =
            report.is_ok_and(|it| !it.warnings.concat().contains("kube-scheduler would refuse"));
        case["accepted"] != is_silent
    };
    assert_eq!(
        Vec::from_iter(cases.iter().filter(differs).map(|case| text(&case["name"]))),
        DIFFERENT
    );
}
