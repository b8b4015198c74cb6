//! Every file that a command reads gives the same result as Windows and editors save it.

use std::fs;

use serde_json::Value;
use support::{Scratch, kubetrial, repository};

fn as_saved(clean: &str) -> [Vec<u8>; 3] {
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let untidy = format!("# Zoë's\n\n---\n{}\n\n...", clean.trim_end().replace('\n', "  \n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [windows.into(), utf16, untidy.into()]
}

fn without_measurements(value: &mut Value) {
    match value {
        Value::Array(elements) => elements.iter_mut().for_each(without_measurements),
        Value::Object(entries) => {
            entries.retain(|key, _| !matches!(key.as_str(), "timings" | "plugins" | "seconds"));
            entries.values_mut().for_each(without_measurements);
        }
        _ => {}
    }
}

#[test]
fn each_reader_gives_the_same_result() {
    let example = |path: &str| fs::read_to_string(repository("examples").join(path)).unwrap();
    let sample = "--cluster examples/cluster.yaml --now 2026-06-01T00:00:00Z";
    let pools = "pools:\n- selector: kubernetes.io/os=linux\n  min: 3\n  max: 9\n";
    let config = "apiVersion: kubescheduler.config.k8s.io/v1\n\
                  kind: KubeSchedulerConfiguration\nprofiles:\n- schedulerName: other\n";
    for (command, clean) in [
        (format!("deschedule {sample} --policy"), example("policies/tidy.yaml")),
        (format!("schedule {sample} --pod examples/deployment.yaml --config"), config.into()),
        (format!("fit {sample} --seeds 1"), example("deployment.yaml")),
        (format!("trial {sample} --seeds 1 --scenario"), example("scenarios/replace-node.yaml")),
        (format!("consolidate {sample} --seeds 1 --prices"), example("prices.yaml")),
        (format!("drain node-a1 {sample} --seeds 1 --autoscaler"), pools.into()),
        ("test".into(), example("cases/tainted-node.yaml")),
    ] {
        let scratch = Scratch::default();
        let report = |content: &[u8]| {
            let file = scratch.write("file.yaml", content);
            let mut report = kubetrial(command.split(' ').chain([&*file, "-o", "json"])).json();
            without_measurements(&mut report);
            report
        };
        let expected = report(clean.as_bytes());
        for (number, content) in as_saved(&clean).iter().enumerate() {
            assert_eq!(report(content), expected, "{command}, variant {number}");
        }
    }
}
