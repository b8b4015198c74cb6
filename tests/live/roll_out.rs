//! The limits that hold whatever the plugin does. Each run is a new process, as in a CronJob.

use serde_json::json;
use sha2::{Digest, Sha256};
use support::assert_says;

use crate::harness::{Plane, evicted, guest, pod, policy, refusal};

#[test]
fn a_greedy_plugin_is_held_to_the_scope_the_ceiling_the_pause_and_the_pin() {
    let plane = Plane::start();
    let account = plane.deploy();
    let pods = ["bank/api-0", "shop/web-0", "shop/web-1", "shop/web-2", "shop/web-3", "shop/web-4"];
    plane.add_drained_pods(&pods);
    let run = |flags: &str| {
        let flags = format!("--plugin {} --namespace shop {flags}", guest());
        plane.run_once(&account, &policy("Grab"), &flags)
    };
    let evict = |flags: &str| {
        let dry = run(flags).exits(0).json();
        let real = run(&format!("{flags} --evict")).exits(0).json();
        assert_eq!((&real["evictions"], &real["refused"]), (&dry["evictions"], &dry["refused"]));
        real
    };

    let digest = Sha256::digest(std::fs::read(guest()).unwrap());
    let digest: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    let other = run(&format!("--evict --pin sha256:{}", "0".repeat(64))).exits(2);
    assert_says(other.stderr, &digest);
    assert_eq!(plane.survivors(), pods);

    let first =
        evict(&format!("--pin sha256:{digest} --max-evictions-per-hour 2 --pause-while-pending"));
    assert_eq!(evicted(&first), ["shop/web-0", "shop/web-1"]);
    assert_says(&refusal(&first, "bank/api-0")["message"], "--namespace");
    assert_says(&refusal(&first, "shop/web-2")["message"], "--max-evictions-per-hour");
    assert!(evicted(&evict("--max-evictions-per-hour 2")).is_empty());

    let replacement = plane.add_pending(pod("shop/web-5", ""));
    plane.add_pending(pod("shop/stranger-0", ""));
    let paused = evict("--max-evictions-per-hour 3 --pause-while-pending");
    assert!(evicted(&paused).is_empty());
    assert_says(&refusal(&paused, "shop/web-2")["message"], "shop/web-5");

    let binding = json!({"metadata": {"name": "web-5"}, "target": {"name": "new"}});
    plane.create("/api/v1/namespaces/shop/pods/web-5/binding", binding);
    plane.mark_running(&replacement);
    assert_eq!(evicted(&evict("--max-evictions-per-hour 3 --pause-while-pending")).len(), 1);
    assert_eq!(plane.audited("eviction").len(), 3);
}
