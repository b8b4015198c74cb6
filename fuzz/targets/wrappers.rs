//! A policy or configuration is found or refused clearly, and one more wrapper does not hide it.

#![no_main]

use kubetrial::descheduler::Policy;
use kubetrial::parsers::documents;
use kubetrial::scheduler::Config;
use kubetrial_fuzz::shown;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    shown(Config::from_yaml(text));
    if shown(Policy::from_yaml(text)).is_none() {
        return;
    }
    let is_bare =
        matches!(&documents(text).unwrap()[..], [only] if only["kind"] == "DeschedulerPolicy");
    if is_bare && text.contains("DeschedulerPolicy") {
        let wrapped = json!({"kind": "ConfigMap", "data": {"policy.yaml": text}});
        Policy::from_yaml(&wrapped.to_string()).unwrap();
    }
});
