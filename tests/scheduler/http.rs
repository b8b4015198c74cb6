//! The HTTP extender, against kube-scheduler's recorded traffic and against broken servers.

use std::io::Write;
use std::path::PathBuf;

use kubetrial::cluster::Cluster;
use kubetrial::scheduler::extender::{Extender, HttpExtender, MetaVictims};
use kubetrial::scheduler::{Config, PlacementStatus, Report, Scheduler, Workloads};
use serde_json::{Value, json};

use crate::fixtures::{HOST, cluster, node, pod};
use crate::server::{Reply, Server};

fn recording(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../tests/conformance/extender", name].iter().collect()
}

fn recorded(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(recording(name)).unwrap()).unwrap()
}

fn config_with(server: &Server, mut extender: Value) -> Config {
    extender["urlPrefix"] = server.url().into();
    let config = json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "extenders": [extender],
    });
    Config::from_yaml(&config.to_string()).unwrap()
}

/// The cluster whose objects a mode's recorded requests held.
fn cluster_behind(request: &Value) -> Cluster {
    let mut objects = recorded("cluster.json")["items"].as_array().unwrap().clone();
    let victims = request["NodeNameToVictims"].as_object().into_iter().flatten();
    let pods = victims
        .map(|(_, victims)| &victims["Pods"][0])
        .chain([&request["Pod"]])
        .map(|pod| ("Pod", pod));
    let nodes =
        request["Nodes"]["items"].as_array().into_iter().flatten().map(|node| ("Node", node));
    for (kind, object) in pods.chain(nodes) {
        objects.push(object.clone());
        objects.last_mut().unwrap()["kind"] = kind.into();
    }
    Cluster::from_objects(objects).unwrap()
}

#[test]
fn requests_are_those_of_kube_scheduler_and_its_replies_are_read() {
    for (mode, verb) in itertools::iproduct!(["names", "full"], ["filter", "prioritize", "preempt"])
    {
        let (request, reply) =
            ["request", "reply"].map(|side| recorded(&format!("{verb}-{mode}.{side}.json"))).into();
        let server = Server::start(move |_| Reply::ok(&reply));
        let extender = HttpExtender::new(json!({
            "urlPrefix": server.url() + "/",
            format!("{verb}Verb"): verb,
            "weight": 1,
            "nodeCacheCapable": mode == "names",
        }))
        .unwrap();
        let cluster = cluster_behind(&request);
        let pod = cluster.pod(request["Pod"]["metadata"]["name"].as_str().unwrap()).unwrap();
        let whole = request["Nodes"]["items"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|node| &node["metadata"]["name"]);
        let names = request["NodeNames"].as_array().into_iter().flatten().chain(whole);
        let nodes: Vec<_> =
            names.map(|name| cluster.node(name.as_str().unwrap()).unwrap()).collect();
        match verb {
            "filter" => {
                let filtered = extender.filter(pod, &nodes).unwrap();
                assert_eq!(filtered.passed, ["node-a", "node-b"]);
                assert_eq!(filtered.failed, [("node-c".into(), "no licence here".into())].into());
            }
            "prioritize" => {
                assert_eq!(
                    extender.prioritize(pod, &nodes).unwrap(),
                    [("node-a".into(), 3), ("node-b".into(), 10)]
                );
            }
            _ => {
                let all = cluster
                    .nodes()
                    .map(|node| MetaVictims::new(node.name(), node.pods().map(|pod| pod.uid()), 0));
                let all: Vec<_> = all.map(|victims| victims.resolve(&cluster).unwrap()).collect();
                assert_eq!(extender.preempt(pod, &all).unwrap(), [all[0].to_meta()]);
            }
        }
        let sent = &server.requests()[0];
        assert_eq!(sent.body, request, "{verb} in {mode} mode");
        for line in [
            &format!("post /ext/{verb} http/1.1"),
            "content-type: application/json",
            "accept-encoding: gzip",
        ] {
            assert!(sent.head.lines().any(|sent| sent == line), "{line} is not in {}", sent.head);
        }
    }
}

#[test]
fn bind_is_spoken_when_called_directly() {
    let request = recorded("bind-names.request.json");
    let metadata = json!({"name": request["PodName"], "uid": request["PodUID"]});
    let cluster = cluster([node("node-b", 4), json!({"kind": "Pod", "metadata": metadata})]);
    for (reply, error) in
        [(recorded("bind-names.reply.json"), None), (json!({"error": "no"}), Some("no".to_owned()))]
    {
        let server = Server::start(move |_| Reply::ok(&reply));
        let extender =
            HttpExtender::new(json!({"urlPrefix": server.url(), "bindVerb": "bind"})).unwrap();
        let outcome =
            extender.bind(cluster.pod("web-01").unwrap(), cluster.node("node-b").unwrap());
        assert_eq!(outcome.err().map(|error| error.to_string()), error);
        assert_eq!(server.requests()[0].body, request);
    }
}

/// An experiment's reply to a verb. Victims were made anew between experiments, so each UID becomes
/// that of the pod that the cluster has on the node.
fn scripted(experiment: &Value, cluster: &Cluster, verb: &str) -> Reply {
    let calls = experiment["calls"].as_array().unwrap();
    let Some(call) = calls.iter().find(|call| call["verb"] == verb) else {
        // The attempt that follows a preemption was not recorded. It passes the victim's node.
        let victim =
            experiment["outcome"]["victims"][0].as_str().map(|key| cluster.pod(key).unwrap());
        let nodes = Vec::from_iter(victim.map(|pod| node(pod.node().unwrap().name(), 4)));
        return Reply::ok(json!({"Nodes": {"items": nodes}}));
    };
    let mut reply = call["reply"].clone();
    for (node, victims) in
        reply.get_mut("NodeNameToMetaVictims").and_then(Value::as_object_mut).into_iter().flatten()
    {
        if victims["Pods"][0]["UID"] != "nobody" {
            victims["Pods"][0]["UID"] =
                cluster.node(node).unwrap().pods().next().unwrap().uid().into();
        }
    }
    match call["status"].as_u64() {
        Some(status) => Reply::Whole(
            status as u16,
            call["rawReply"].as_str().map_or(reply.to_string(), str::to_owned).into_bytes(),
        ),
        None => Reply::Stalled(Vec::new()),
    }
}

fn replay(experiment: &Value, cluster: &Cluster) -> (Report, Server) {
    let server = {
        let (experiment, cluster) = (experiment.clone(), cluster.clone());
        Server::start(move |verb| scripted(&experiment, &cluster, verb))
    };
    let spec = json!({
        "containers": [{"name": "main", "resources": {"requests": experiment["podRequests"]}}],
        "initContainers": experiment["podSpec"]["initContainers"],
        "priority": experiment["podPriority"],
    });
    let pods = Workloads::from_objects([
        json!({"kind": "Pod", "metadata": {"name": "web"}, "spec": spec}),
    ])
    .unwrap();
    let config = config_with(&server, experiment["extender"].clone());
    (Scheduler::new(&HOST, &config).explain().workloads(pods).run(cluster).unwrap(), server)
}

#[test]
fn every_recorded_experiment_ends_as_it_did_in_kube_scheduler() {
    let cluster = Cluster::from_path(recording("cluster.json")).unwrap();
    let experiments = std::fs::read_to_string(recording("observed.jsonl")).unwrap();
    assert!(experiments.lines().count() > 40);
    for experiment in experiments.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let (id, outcome) = (&experiment["id"], &experiment["outcome"]);
        let (report, server) = replay(&experiment, &cluster);
        let placement = &report.placements[0];
        let explanation = placement.explanation.as_ref().unwrap();

        let calls = experiment["calls"]
            .as_array()
            .unwrap()
            .iter()
            .map(|call| call["verb"].as_str().unwrap());
        let (binds, calls): (Vec<_>, Vec<_>) = calls.partition(|verb| *verb == "bind");
        let first_attempt = if placement.preemption.is_some() { calls.len() } else { usize::MAX };
        assert_eq!(Vec::from_iter(server.verbs().into_iter().take(first_attempt)), calls, "{id}");
        assert!(!server.verbs().contains(&"bind".to_owned()), "{id}: a dry run sent bind");

        for (node, added) in outcome["addedToTotal"].as_object().into_iter().flatten() {
            assert_eq!(explanation.score(node, &server.url()).unwrap_or(0), *added, "{id}: {node}");
        }
        if let Some(message) = outcome["unschedulable"].as_str() {
            let first_sentence = message
                .split(" no new claims")
                .next()
                .unwrap()
                .split(" preemption:")
                .next()
                .unwrap();
            assert!(placement.message.starts_with(first_sentence), "{id}: {}", placement.message);
            let victims = placement.preemption.iter().flat_map(|preemption| &preemption.victims);
            assert!(
                victims.eq(outcome["victims"].as_array().into_iter().flatten()),
                "{id}: {report}"
            );
        } else if outcome["error"].is_string() && binds.is_empty() {
            assert_eq!(placement.status, PlacementStatus::Error, "{id}");
            assert_eq!(report.failures.len(), 1, "{id}");
        } else {
            assert_eq!(placement.status, PlacementStatus::Placed, "{id}: {report}");
            let best = explanation
                .feasible
                .iter()
                .take_while(|node| node.total == explanation.feasible[0].total);
            let best: Vec<_> = best.map(|scored| scored.node.as_str()).collect();
            assert!(
                outcome["bound"].as_str().is_none_or(|node| best.contains(&node)),
                "{id}: {report}"
            );
        }
        // kube-scheduler gives 91 when whole nodes are sent, having lost their pods on the way.
        if outcome["pluginScoresOnNodeA"].is_object() {
            assert_eq!(explanation.score("node-a", "NodeResourcesFit"), Some(48), "{id}");
        }
    }
}

fn filter_through(reply: Reply, pods: usize, mut settings: Value) -> (Report, Server) {
    let server = Server::start(move |_| reply.clone());
    settings["filterVerb"] = "filter".into();
    let pods = (0..pods).map(|index| pod(&format!("web-{index}"), 1));
    let cluster = cluster([node("node1", 64), node("node2", 64)].into_iter().chain(pods));
    (Scheduler::new(&HOST, &config_with(&server, settings)).run(&cluster).unwrap(), server)
}

fn gzipped(body: &[u8]) -> Reply {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(body).unwrap();
    let body = encoder.finish().unwrap();
    let head = format!(
        "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    Reply::Raw([head.as_bytes(), &body].concat())
}

#[test]
fn a_broken_reply_is_an_error_that_says_what_broke() {
    let half =
        b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{\"NodeNames\": [\"node1\"]}".to_vec();
    let oversized = [&b"{\"NodeNames\": [\"node1\"]}"[..], &vec![b' '; 17 << 20]].concat();
    let redirect =
        b"HTTP/1.1 307 Moved\r\nLocation: /ext/other\r\nContent-Length: 0\r\n\r\n".to_vec();
    let names = json!({"nodeCacheCapable": true});
    let hasty = json!({"httpTimeout": "200ms"});
    let cases = [
        (Reply::Stalled(Vec::new()), &hasty, "no whole reply within 200ms"),
        (Reply::Stalled(half.clone()), &hasty, "no whole reply within 200ms"),
        (Reply::Raw(half), &names, "the request failed"),
        (Reply::Raw(Vec::new()), &names, "the request failed"),
        (Reply::ok(r#"{"NodeNames": ["no"#), &names, "the reply is malformed"),
        (Reply::ok(json!({"NodeNames": "node1"})), &names, "the reply is malformed: NodeNames"),
        (gzipped(&oversized), &names, "larger than 16 MiB"),
        (Reply::Whole(200, oversized), &names, "larger than 16 MiB"),
        (Reply::Raw(redirect), &names, "status 307"),
        (
            Reply::ok(json!({"NodeNames": ["node1", "node9"]})),
            &names,
            "\"node9\", which was not offered",
        ),
        (
            Reply::ok(json!({"Nodes": {"items": [node("node9", 1)]}})),
            &json!({}),
            "\"node9\", which was not offered",
        ),
    ];
    for (reply, settings, expected) in cases {
        let (report, server) = filter_through(reply, 1, settings.clone());
        let placement = &report.placements[0];
        assert_eq!(placement.status, PlacementStatus::Error, "{expected}");
        assert!(placement.message.contains(expected), "{expected}: {report}");
        assert!(report.failures[0].to_string().contains(&server.url()), "{report}");
    }
}

#[test]
fn a_compressed_reply_that_repeats_a_node_is_read() {
    let reply = gzipped(br#"{"NodeNames": ["node2", "node2"], "FailedNodes": null}"#);
    let (report, _server) = filter_through(reply, 1, json!({"nodeCacheCapable": true}));
    assert_eq!(
        (report.node_of("default/web-0"), report.placements[0].feasible_nodes),
        (Some("node2"), 1)
    );
}

#[test]
fn ignorable_extenders_are_asked_last() {
    let server = Server::start(|_| Reply::ok(json!({"Nodes": {"items": [node("a", 1)]}})));
    let extenders = [("optional", true), ("required", false)].map(|(verb, ignorable)| {
        json!({"urlPrefix": server.url(), "filterVerb": verb, "ignorable": ignorable})
    });
    let config = Config::from_yaml(&json!({"extenders": extenders}).to_string()).unwrap();
    Scheduler::new(&HOST, &config).run(&cluster([node("a", 1), pod("web", 1)])).unwrap();
    assert_eq!(server.verbs(), ["required", "optional"]);
}

#[test]
fn a_dead_extender_is_given_up_on() {
    let settings = json!({"httpTimeout": "50ms", "ignorable": true});
    let (report, server) = filter_through(Reply::Stalled(Vec::new()), 20, settings);
    assert!(report.placements.iter().all(|placement| placement.node.is_some()), "{report}");
    assert!(server.requests().len() <= 5);
    assert!(
        report.warnings.iter().any(|warning| warning.contains("5 timeouts in a row")),
        "{report}"
    );
}
