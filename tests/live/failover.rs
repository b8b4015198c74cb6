use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};
use support::assert_says;

use crate::harness::{
    LEASE, Plane, Process, Relay, metric, pod, policy, text, wait_for, wait_until,
};

const LEASE_SECONDS: f64 = 4.0;

fn succeeded(entry: &Value) -> bool {
    matches!(entry["responseStatus"]["code"].as_u64(), Some(200 | 201)) && entry["verb"] != "get"
}

/// Which process made a request. Each has a token of its own.
fn sender(entry: &Value) -> String {
    text(&entry["user"]["extra"]["authentication.kubernetes.io/credential-id"][0])
}

fn evictions(plane: &Plane) -> Vec<Value> {
    plane.audited("eviction").into_iter().filter(succeeded).collect()
}

fn wait_for_work(plane: &Plane, since: &str) {
    let before = evictions(plane).len();
    wait_until(&format!("work after {since}"), || evictions(plane).len() >= before + 4);
}

#[test]
fn work_resumes_after_a_restart_and_a_lost_leader_with_no_eviction_twice_and_one_leader() {
    let plane = Plane::start();
    plane.deploy();
    plane.add_drained_pods(&[]);
    for number in 0..200 {
        // With no kubelet an evicted pod stays, and with this annotation it stays evictable.
        let mut pod = pod(&format!("shop/web-{number}"), "old");
        pod["metadata"]["annotations"] = json!({"descheduler.alpha.kubernetes.io/evict": "true"});
        plane.add_pending(pod);
    }
    let mut policy = policy("RemovePodsViolatingNodeTaints");
    policy["maxNoOfPodsToEvictTotal"] = json!(2);
    let flags = format!(
        "--evict --descheduling-interval 300ms --listen 127.0.0.1:0 \
         --leader-elect --leader-elect-lease-duration {LEASE_SECONDS}s"
    );
    let start = || Process::start(&mut plane.run(&plane.account("kubetrial"), &policy, &flags));
    let leads = |process: &mut Process| metric(&process.url(), "kubetrial_leader ") == 1.0;
    let mut pair = [start(), start()];
    pair.iter_mut().for_each(|process| drop(process.url()));
    wait_for_work(&plane, "the start");

    plane.down();
    plane.up();
    wait_for_work(&plane, "the restart");

    // A leader that hangs, and wakes up after it was replaced.
    let leader = wait_for("a leader", || pair.iter_mut().position(leads));
    pair.swap(0, leader);
    let [mut frozen, mut second] = pair;
    frozen.signal("STOP");
    wait_until("the second to lead", || leads(&mut second));
    frozen.signal("CONT");
    wait_for_work(&plane, "the freeze");
    wait_until("the first to stand down", || !leads(&mut frozen));

    // A leader that is killed.
    drop(second);
    wait_for_work(&plane, "the kill");
    frozen.terminate().exits(0);
    let lease = plane.get(LEASE);
    assert_eq!(lease["spec"]["holderIdentity"], "", "a clean stop frees the Lease");

    let evictions = evictions(&plane);
    let pods: BTreeSet<_> = evictions.iter().map(|it| text(&it["objectRef"]["name"])).collect();
    assert_eq!(pods.len(), evictions.len(), "a pod was evicted twice");
    assert_eq!(evictions.iter().map(sender).collect::<BTreeSet<_>>().len(), 2);

    // By the API server's own record, only the last to write the Lease evicted, and nobody took it
    // before it had run out.
    let mut history: Vec<_> = plane.audited("leases").into_iter().filter(succeeded).collect();
    history.extend(evictions);
    let arrival =
        |entry: &Value| text(&entry["requestReceivedTimestamp"]).parse::<Timestamp>().unwrap();
    history.sort_by_key(arrival);
    let mut renewal = &history[0];
    for entry in &history {
        if entry["objectRef"]["resource"] == "pods" {
            assert_eq!(sender(entry), sender(renewal), "{entry}");
            continue;
        }
        let waited = arrival(entry).duration_since(arrival(renewal)).as_secs_f64();
        assert!(sender(entry) == sender(renewal) || waited >= LEASE_SECONDS, "{entry}");
        renewal = entry;
    }
}

#[test]
fn a_standby_waits_out_a_moment_in_which_the_lease_is_forbidden() {
    let plane = Plane::start();
    let (account, policy) = (plane.deploy(), policy("RemovePodsViolatingNodeTaints"));
    plane.add_drained_pods(&[]);
    let flags = "--evict --descheduling-interval 1h --listen 127.0.0.1:0 \
                 --leader-elect --leader-elect-lease-duration 4s";
    let mut leader = Process::start(&mut plane.run(&account, &policy, flags));
    leader.logs("cycle done");
    let mut standby = Process::start(&mut plane.run(&account, &policy, flags));
    standby.logs("holds it");

    let bindings = "/apis/rbac.authorization.k8s.io/v1/namespaces/kubetrial/rolebindings";
    let mut binding = plane.get(bindings)["items"][0].take();
    binding["metadata"] = json!({"name": binding["metadata"]["name"]});
    plane.delete(&format!("{bindings}/{}", text(&binding["metadata"]["name"])));
    standby.logs("is forbidden");
    drop(leader);
    plane.create(bindings, binding);
    standby.logs("cycle done");
    standby.terminate().exits(0);
}

#[test]
fn a_refusal_ends_a_run_that_has_yet_to_work_unless_the_server_has_just_been_down() {
    let plane = Plane::start();
    let relay = Relay::start(&plane, &plane.deploy());
    let policy = policy("RemovePodsViolatingNodeTaints");
    let flags = "--evict --descheduling-interval 1h --listen 127.0.0.1:0 \
                 --leader-elect --leader-elect-lease-duration 4s";
    let start = || Process::start(&mut plane.run(&relay.kubeconfig, &policy, flags));
    let forbidden = json!({"kind": "Status", "code": 403, "message": "is forbidden"});

    for request in ["/leases/kubetrial", "/api/v1/pods?limit="] {
        relay.answer_once(request, 403, &forbidden);
        assert_says(start().finish().exits(2).stderr, "RBAC");

        // A proxy's word that the server is down, and an answer that is no HTTP.
        for outage in [503, 0] {
            relay.answer_once(request, outage, "down");
            relay.answer_once(request, 403, &forbidden);
            let mut run = start();
            run.logs("cycle done");
            run.terminate().exits(0);
        }
    }
}
