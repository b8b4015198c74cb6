use std::fs::read_to_string;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};
use support::{assert_says, kubetrial};

use crate::harness::{
    Plane, Process, answer, client, each, fetch, guest, metric, node, oversized, pod, text,
    wait_for, wait_until,
};

fn add_racks(plane: &Plane) {
    for (name, rack, merit) in [("a", "left", "14"), ("b", "left", "66"), ("c", "right", "100")] {
        let mut node = node(name);
        node["metadata"]["labels"] = json!({"rack": rack, "merit": merit});
        // Left to itself, kube-scheduler prefers this one.
        if name == "a" {
            node["status"]["allocatable"]["cpu"] = json!("64");
        }
        plane.add_node(node);
    }
}

fn labelled(key: &str, labels: Value) -> Value {
    let mut pod = pod(key, "");
    pod["metadata"]["labels"] = labels;
    pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = json!("2");
    pod
}

fn serve(kubeconfig: &str, flags: &str) -> Process {
    let mut command = support::command();
    command.args([
        "serve",
        "--listen=127.0.0.1:0",
        "--kubeconfig",
        kubeconfig,
        "--plugin",
        &guest(),
    ]);
    let mut server = Process::start(command.args(flags.split(' ')));
    server.logs("ready to serve");
    server
}

fn post(agent: &ureq::Agent, url: &str, body: impl ToString) -> (u16, Value) {
    let (status, reply) = answer(agent.post(url).send(body.to_string()));
    (status, serde_json::from_str(&reply).unwrap_or_else(|_| panic!("{status} {reply}")))
}

fn by_name(labels: Value) -> Value {
    json!({"Pod": labelled("shop/new-0", labels), "Nodes": null, "NodeNames": ["a", "b", "c"]})
}

#[test]
fn the_real_kube_scheduler_binds_a_pod_where_the_plugin_wants_it() {
    let plane = Plane::start();
    plane.deploy();
    plane.kubectl("apply -k examples/deploy/scheduler");
    let account = plane.account("kubetrial-scheduler");
    add_racks(&plane);
    let [certificate, key] = ["tls.crt", "tls.key"].map(|name| plane.file(name));
    let tls = format!(" --tls-cert-file {certificate} --tls-private-key-file {key}");

    let shipped = read_to_string(support::repository("examples/deploy/scheduler/config.yaml"));
    let shipped = format!("{}clientConnection: {{kubeconfig: {account}}}\n", shipped.unwrap());
    let whole_nodes_over_tls = shipped.replace(
        "nodeCacheCapable: true",
        &format!("nodeCacheCapable: false\n    tlsConfig: {{caFile: {certificate}}}"),
    );
    let (alone, _) = shipped.split_once("extenders:").unwrap();
    let alone = format!("{alone}clientConnection: {{kubeconfig: {account}}}\n");

    let schedule = |labels: Value| {
        let mut pod = labelled("shop/new-0", labels);
        pod["spec"]["schedulerName"] = json!("kubetrial");
        plane.schedule(pod)
    };
    let scheduler = |config: &str| {
        plane.component("kube-scheduler", &["--config", &plane.files.write("config.yaml", config)])
    };

    let unaided = scheduler(&alone);
    assert_eq!(schedule(json!({"rack": "right"})), "a");
    drop(unaided);
    for (config, tls) in [(&shipped, ""), (&whole_nodes_over_tls, &*tls)] {
        let mut server = serve(&account, &format!("--enable Racks{tls}"));
        let _scheduler = scheduler(&config.replace("http://127.0.0.1:8888", &server.url()));
        assert_eq!(schedule(json!({"rack": "right"})), "c");
        assert_says(schedule(json!({"rack": "middle"})), "3 wrong rack");
        assert_says(schedule(json!({"trap": "yes"})), "asked to trap");
        assert_eq!(schedule(json!({"rack": "left"})), "b");
        server.terminate().exits(0);
    }
}

#[test]
fn answers_follow_the_protocol_and_the_cluster() {
    let plane = Plane::start();
    add_racks(&plane);
    plane.add_running(oversized("bank/odd-0", "a"));
    let flags = r#"--enable Racks=3 --enable Crowds --args {"Crowds":{"most":1}} --max-requests 2 --max-request-size 64KiB"#;
    let mut server = serve(&plane.admin(), flags);
    server.logs("leaving out Pod bank/odd-0");
    let (url, agent) = (server.url(), client(None));
    let ask = |verb: &str, body: &Value| post(&agent, &format!("{url}/{verb}"), body);
    let left = by_name(json!({"rack": "left"}));

    let (_, reply) = ask("filter", &left);
    assert_eq!(reply["NodeNames"], json!(["a", "b"]));
    assert_eq!(reply["FailedAndUnresolvableNodes"], json!({"c": "wrong rack"}));
    let scores =
        json!([{"Host": "a", "Score": 1}, {"Host": "b", "Score": 7}, {"Host": "c", "Score": 10}]);
    assert_eq!(ask("prioritize", &by_name(json!({}))), (200, scores));

    // Pods and nodes come, change and go.
    plane.add_running(pod("shop/web-0", "a"));
    wait_until("the pod", || ask("filter", &left).1["FailedNodes"] == json!({"a": "crowded"}));
    plane.delete("/api/v1/namespaces/shop/pods/web-0");
    plane.patch("/api/v1/nodes/c", json!({"metadata": {"labels": {"rack": "left"}}}));
    wait_until("the label", || ask("filter", &left).1["NodeNames"] == json!(["a", "b", "c"]));
    let mut with_new = by_name(json!({}));
    with_new["NodeNames"] = json!(["d"]);
    assert_says(&ask("filter", &with_new).1["FailedAndUnresolvableNodes"]["d"], "not known");
    plane.add_node(node("d"));
    wait_until("the node", || ask("filter", &with_new).1["NodeNames"] == json!(["d"]));

    // Whole nodes are taken as they are sent, and only for that request.
    let [mut moved, mut unknown] = [node("a"), node("z")];
    moved["metadata"]["labels"] = json!({"rack": "right"});
    unknown["metadata"]["labels"] = json!({"rack": "left"});
    let whole =
        json!({"Pod": left["Pod"], "Nodes": {"items": [moved, unknown]}, "NodeNames": null});
    let (_, reply) = ask("filter", &whole);
    assert_eq!(reply["Nodes"]["items"], json!([unknown]));
    assert_eq!(ask("filter", &left).1["NodeNames"], json!(["a", "b", "c"]));

    let (status, reply) = ask("filter", &json!({"padding": " ".repeat(70_000)}));
    assert_eq!(status, 413, "{reply}");

    // Neither requests that never finish nor idle connections keep others out.
    let connect = || TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    let stall = |bytes: usize| {
        let mut stream = connect();
        let head = "Host: x\r\nContent-Length: 65536\r\nExpect: 100-continue";
        write!(stream, "POST /filter HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
        // The server has begun to read the body once it asks for it.
        stream.read_exact(&mut [0]).unwrap();
        stream.write_all(&vec![b' '; bytes]).unwrap();
        stream
    };
    let stalled = [(); 32].map(|()| stall(9));
    assert_eq!(ask("filter", &left).0, 200);
    drop(stalled);
    let idle = Vec::from_iter((0..600).map(|_| connect()));
    assert_eq!(fetch(&format!("{url}/healthz")).0, 200);
    idle[599].set_nonblocking(true).unwrap();
    let still_open = (&idle[599]).read(&mut [0]).unwrap_err().kind();
    assert_eq!(still_open, ErrorKind::WouldBlock, "the probe did not wait for their time to end");
    drop(idle);

    // Bodies are held up to the size of the most requests that may be open.
    let agent = client(None);
    let ask = |verb: &str, body: &Value| post(&agent, &format!("{url}/{verb}"), body);
    let stalled = wait_for("a refusal", || {
        let stalled = [(); 2].map(|()| stall(65_535));
        // A request that overtakes them has them refused instead, so each try sends them anew.
        sleep(Duration::from_millis(100));
        (ask("filter", &left).0 == 429).then_some(stalled)
    });
    assert_eq!(fetch(&format!("{url}/readyz")).0, 200);
    drop(stalled);
    wait_until("room", || ask("filter", &left).0 == 200);

    let counted = r#"kubetrial_extender_requests_total{verb="filter",result="too-large"}"#;
    assert_eq!(metric(&url, counted), 1.0);
    let timed = r#"kubetrial_extender_request_duration_seconds_count{verb="prioritize"}"#;
    assert_eq!(metric(&url, timed), 1.0);

    plane.signal_api_server("KILL");
    wait_until("an error", || {
        ask("filter", &left).1["Error"].to_string().contains("cannot follow")
    });
    assert_eq!(fetch(&format!("{url}/readyz")).0, 503);
}

#[test]
fn a_burst_with_traps_and_malformed_bodies_leaves_memory_flat() {
    const CLIENTS: usize = 4;
    let plane = Plane::start();
    add_racks(&plane);
    let mut server = serve(&plane.admin(), "--enable Racks");
    let url = server.url();
    let one = |agent: &ureq::Agent, number: usize| {
        // Every pod is new and large, so that keeping them would show.
        let mut request = by_name(json!({"rack": "left", "number": number.to_string()}));
        request["Pod"]["metadata"]["name"] = json!(format!("new-{number}"));
        request["Pod"]["metadata"]["annotations"] = json!({"note": format!("{number:8000}")});
        let ask = |verb: &str, body: &dyn ToString| {
            post(agent, &format!("{url}/{verb}"), body.to_string())
        };
        let malformed = |body: &dyn ToString| {
            let (status, reply) = ask("filter", body);
            assert!(status == 400 && !text(&reply["Error"]).is_empty(), "{status} {reply}");
        };
        match number % 25 {
            0 | 1 => {
                request["Pod"]["metadata"]["labels"]["trap"] = json!("yes");
                let (verb, expected) = [("filter", 200), ("prioritize", 500)][number % 25];
                let (status, reply) = ask(verb, &request);
                assert_eq!(status, expected);
                assert_says(&reply["Error"], "asked to trap");
            }
            2 => malformed(&request.to_string()[..number % 8000].to_owned()),
            3 => malformed(&"[".repeat(5000)),
            4 => malformed(&json!({"Pod": null, "NodeNames": ["a"]})),
            5 => {
                request["Pod"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] =
                    json!("lots");
                malformed(&request);
            }
            6..15 => assert_eq!(ask("prioritize", &request).1[1], json!({"Host": "b", "Score": 7})),
            _ => assert_eq!(ask("filter", &request).1["NodeNames"], json!(["a", "b"])),
        }
    };

    let memory = [0, 1, 2, 3, 4].map(|fifth| {
        std::thread::scope(|scope| {
            for first in fifth * 2000..fifth * 2000 + CLIENTS {
                let (agent, numbers) = (client(None), (first..(fifth + 1) * 2000).step_by(CLIENTS));
                scope.spawn(move || numbers.for_each(|number| one(&agent, number)));
            }
        });
        server.resident_kibibytes()
    });
    // The last 6,000 requests carry 48 MB of pods.
    let (early, late) = (memory[0].max(memory[1]), memory[3].min(memory[4]));
    assert!(late < early + 12_000, "KiB after each 2,000 requests: {memory:?}");
    println!("KiB after each 2,000 requests: {memory:?}");
    server.terminate().exits(0);
}

#[test]
fn args_that_a_plugin_refuses_are_blamed_on_the_flag() {
    let plane = Plane::start();
    let complaint = |flags: &[&str]| {
        let common =
            ["serve", "--listen=127.0.0.1:0", "--kubeconfig", &plane.admin(), "--plugin", &guest()];
        kubetrial([&common[..], &["--enable=Crowds"], flags].concat()).exits(2).stderr
    };
    for (flags, why) in [
        (&["--args=mostt: 1"][..], "did you mean `most`?"),
        (&["--enable=Racks", "--args=Crowds: {mostt: 1}"], "did you mean `most`?"),
        (&["--enable=Racks", "--args=most: 1"], "put each one's args under its name"),
        (&[], "missing field `most`"),
    ] {
        let complaint = complaint(flags);
        assert_says(&complaint, "error: --args: ");
        assert_says(&complaint, why);
    }
}

#[test]
fn a_plugin_that_needs_other_points_is_refused_and_inspect_says_so() {
    let refused = kubetrial(["serve", "--plugin", &guest(), "--enable", "Gate"]).exits(2);
    assert_says(refused.stderr, "Gate cannot be served: it needs Permit");
    assert_says(kubetrial(["serve", "--plugin", &guest()]).exits(2).stderr, "--enable");

    let inspected = kubetrial(["inspect", "-o", "json", &guest()]).exits(0).json();
    let servable = each(&inspected["plugins"]).filter(|plugin| plugin["servable"] == true);
    assert_eq!(
        servable.map(|plugin| text(&plugin["name"])).collect::<Vec<_>>(),
        ["Racks", "Crowds"]
    );
}

#[test]
fn a_served_plugin_gets_the_average_and_deviation_of_measured_use() {
    let plane = Plane::start();
    plane.deploy();
    plane.kubectl("apply -k examples/deploy/scheduler");
    // metrics-server needs kubelets, so custom resources take its place in the API.
    let api = plane.define("metrics.k8s.io", "v1beta1", ["NodeMetrics", "nodes"], "Cluster");
    for (name, cpu) in [("a", "0"), ("b", "4"), ("c", "8")] {
        plane.add_node(node(name));
        let metrics = json!({
            "apiVersion": "metrics.k8s.io/v1beta1", "kind": "NodeMetrics", "metadata": {"name": name},
            "timestamp": "2026-01-01T00:00:00Z", "usage": {"cpu": cpu},
        });
        plane.create(&format!("{api}/nodes"), metrics);
    }
    let flags = "--enable LoadVariationRiskBalancing --stale-after 3s";
    let mut server = serve(&plane.account("kubetrial-scheduler"), flags);
    let (url, agent) = (format!("{}/prioritize", server.url()), client(None));
    let scores_are = |expected: [i64; 3]| {
        let (status, reply) = post(&agent, &url, by_name(json!({})));
        status == 200 && each(&reply).map(|it| &it["Score"]).eq(&expected)
    };
    wait_until("the first samples", || scores_are([9, 6, 5]));

    // It is now as full as b on average, and swings by half its size.
    let later = json!({"timestamp": "2026-01-01T00:01:00Z", "usage": {"cpu": "8"}});
    plane.patch(&format!("{api}/nodes/a"), later);
    wait_until("the second samples", || scores_are([4, 6, 5]));
}
