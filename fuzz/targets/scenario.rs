//! A scenario is refused clearly, or plays to its end on the sample cluster.

#![no_main]

use std::sync::LazyLock;

use kubetrial::parsers::documents;
use kubetrial::trial::{Scenario, Trial};
use kubetrial::{Cluster, Host};
use kubetrial_fuzz::{has_entry, now, shown};
use serde_json::Value;

static HOST: LazyLock<Host> = LazyLock::new(|| Host::new().unwrap());
static CLUSTER: LazyLock<Cluster> =
    LazyLock::new(|| Cluster::from_yaml(include_str!("../../examples/cluster.yaml")).unwrap());

fn is_large(key: &str, value: &Value) -> bool {
    ["replicas", "count", "parallelism", "completions"].contains(&key)
        && value.as_f64() > Some(50.0)
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let written = Value::from(documents(text).unwrap_or_default());
    // It would read this machine's files.
    if has_entry(&written, &|key, _| key == "files") {
        return;
    }
    if let Some(scenario) =
        shown(Scenario::from_yaml(text)).filter(|_| !has_entry(&written, &is_large))
    {
        let trial = Trial::new(&HOST).scenario(&scenario).now(now()).seeds(1);
        shown(trial.run(&CLUSTER)).map(|report| report.to_string());
    }
});
