//! The bundled scheduler plugins as a stranger's: from a file, under other names and with their
//! reasons in other words.

use std::sync::LazyLock;

use kubetrial::Host;
use kubetrial::scheduler::Config;
use serde_json::{Value, json};

/// The default profile.
const WEIGHTS: [(&str, u8); 19] = [
    ("SchedulingGates", 1),
    ("PrioritySort", 1),
    ("NodeUnschedulable", 1),
    ("NodeName", 1),
    ("TaintToleration", 3),
    ("NodeAffinity", 2),
    ("NodePorts", 1),
    ("NodeResourcesFit", 1),
    ("VolumeRestrictions", 1),
    ("NodeVolumeLimits", 1),
    ("VolumeBinding", 1),
    ("VolumeZone", 1),
    ("PodTopologySpread", 2),
    ("InterPodAffinity", 2),
    ("DynamicResources", 2),
    ("DefaultPreemption", 1),
    ("NodeResourcesBalancedAllocation", 1),
    ("ImageLocality", 1),
    ("DefaultBinder", 1),
];
/// Each is replaced by one of its own length, so that the component stays whole.
const REWORDED: [(&str, &str); 3] = [
    ("Insufficient ", "Not so much  "),
    ("Too many pods", "It is crowded"),
    ("node(s) ", "host(s) "),
];

fn renamed(name: &str) -> String {
    format!("X{}", &name[1..])
}

pub fn host() -> &'static Host {
    static HOST: LazyLock<Host> = LazyLock::new(|| {
        let packages = ["kubetrial-scheduler-plugins", "kubetrial-device-plugins"];
        let mut files = packages.map(|package| std::fs::read(support::guest(package)).unwrap());
        let names = WEIGHTS.map(|(name, _)| (name, renamed(name)));
        for (old, new) in names.into_iter().chain(REWORDED.map(|(old, new)| (old, new.into()))) {
            let mut is_found = false;
            for bytes in &mut files {
                for at in 0..bytes.len() {
                    if bytes[at] == old.as_bytes()[0] && bytes[at..].starts_with(old.as_bytes()) {
                        bytes[at..][..old.len()].copy_from_slice(new.as_bytes());
                        is_found = true;
                    }
                }
            }
            assert!(is_found, "the components lack {old:?}");
        }
        let mut host = Host::new().unwrap();
        files.iter().for_each(|bytes| _ = host.load_bytes("stranger.wasm", bytes).unwrap());
        host.allow("bind-claims".parse().unwrap());
        host
    });
    &HOST
}

/// The same configuration, or the default one for null, with the stranger's plugins.
pub fn config(recorded: &Value) -> Config {
    let mut file = recorded.clone();
    file["apiVersion"] = json!("kubescheduler.config.k8s.io/v1");
    file["kind"] = json!("KubeSchedulerConfiguration");
    if file["profiles"].as_array().is_none_or(Vec::is_empty) {
        file["profiles"] = json!([{}]);
    }
    for profile in file["profiles"].as_array_mut().unwrap() {
        let set = &mut profile["plugins"]["multiPoint"];
        let [enabled, disabled] =
            ["enabled", "disabled"].map(|key| set[key].as_array().cloned().unwrap_or_default());
        let is_kept =
            |name: &str| disabled.iter().all(|it| it["name"] != name && it["name"] != "*");
        let mut all: Vec<_> = (WEIGHTS.iter().filter(|(name, _)| is_kept(name)))
            .map(|(name, weight)| json!({"name": name, "weight": weight}))
            .collect();
        for entry in enabled {
            match all.iter_mut().find(|it| it["name"] == entry["name"]) {
                Some(default) => *default = entry,
                None => all.push(entry),
            }
        }
        *set = json!({"disabled": [{"name": "*"}], "enabled": all});
    }
    Config::from_yaml(&with_other_names(&file).to_string()).unwrap()
}

pub fn with_other_names(value: &Value) -> Value {
    let rename = |text: String, (name, _): (&str, u8)| {
        text.replace(&format!("\"{name}\""), &format!("\"{}\"", renamed(name)))
    };
    serde_json::from_str(&WEIGHTS.into_iter().fold(value.to_string(), rename)).unwrap()
}
