//! The ledger in the Lease, which passes from process to process and from release to release.

use jiff::Timestamp;
use serde_json::{Value, json};
use support::assert_says;

use crate::harness::{LEASE, Plane, Process, evicted, metric, policy, text, wait_until};

const KEY: &str = "kubetrial/ledger";
const TAINTS: &str = "RemovePodsViolatingNodeTaints";

fn stored(plane: &Plane) -> String {
    text(&plane.get(LEASE)["metadata"]["annotations"][KEY])
}

#[test]
fn a_stored_ledger_is_honoured_and_one_that_cannot_be_read_stops_all_evictions() {
    let plane = Plane::start();
    let account = plane.deploy();
    plane.add_drained_pods(&["shop/web-0", "shop/web-1", "shop/web-2"]);
    let run = |flags: &str| plane.run_once(&account, &policy(TAINTS), flags);
    let store = |note: &str| plane.patch(LEASE, json!({"metadata": {"annotations": {KEY: note}}}));
    let ceiling = "--evict --max-evictions-per-hour 3";
    let (leases, name) = LEASE.rsplit_once('/').unwrap();
    plane.create(leases, json!({"metadata": {"name": name}}));

    let minute = Timestamp::now().strftime("%FT%H:%M:00Z");
    store(&format!(
        r#"{{"version":1,"evictions":{{"2020-01-01T00:00:00Z":9,"{minute}":2}},"controllers":{{}},"later":true}}"#
    ));
    assert_eq!(evicted(&run(ceiling).exits(0).json()), ["shop/web-0"]);
    let ledger: Value = serde_json::from_str(&stored(&plane)).unwrap();
    let counts = ledger["evictions"].as_object().unwrap().values();
    assert_eq!(counts.filter_map(Value::as_u64).sum::<u64>(), 3);
    assert_eq!(ledger["later"], true);

    let mut complaint = String::new();
    for (note, why) in [(r#"{"version":2}"#, "has version 2"), (r#"{"version":1,"#, "is damaged")] {
        store(note);
        for flags in [
            ceiling,
            "--max-evictions-per-hour 3",
            "--evict --leader-elect --descheduling-interval 1s --listen 127.0.0.1:0",
        ] {
            complaint = run(flags).exits(2).stderr;
            assert_says(&complaint, &format!("the Lease kubetrial/kubetrial: the ledger {why}"));
        }
        assert_eq!(stored(&plane), note);
        assert_eq!(plane.get(LEASE)["spec"]["holderIdentity"], "");
    }
    assert_eq!(plane.survivors(), ["shop/web-1", "shop/web-2"]);

    let (_, way_out) = complaint.split_once("`kubectl ").unwrap();
    plane.kubectl(way_out.trim_end().trim_end_matches('`'));
    assert_eq!(evicted(&run(ceiling).exits(0).json()), ["shop/web-1", "shop/web-2"]);
}

#[test]
fn deleting_the_lease_neither_lifts_the_ceiling_nor_makes_a_second_leader() {
    let plane = Plane::start();
    let account = plane.deploy();
    plane.add_drained_pods(&["shop/web-0", "shop/web-1"]);
    let flags = "--evict --max-evictions-per-hour 1 --descheduling-interval 200ms \
                 --listen 127.0.0.1:0 --leader-elect-lease-duration 4s";
    let start = || Process::start(&mut plane.run(&account, &policy(TAINTS), flags));
    let mut leader = start();
    leader.logs("evicted shop/web-0");
    let mut standby = start();
    standby.logs("holds it");
    let before = stored(&plane);

    // The leader is kept from making the Lease again, so the standby is the first to miss it.
    leader.signal("STOP");
    let deleted = Timestamp::now();
    plane.delete(LEASE);
    let url = standby.url();
    wait_until("cycles", || metric(&url, "descheduler_loop_duration_seconds_count") >= 2.0);
    let taken: Timestamp = text(&plane.get(LEASE)["spec"]["acquireTime"]).parse().unwrap();
    assert!(taken.duration_since(deleted).as_secs() >= 4, "{deleted} {taken}");
    assert_eq!(stored(&plane), before);
    assert_eq!(plane.survivors(), ["shop/web-1"]);
}
