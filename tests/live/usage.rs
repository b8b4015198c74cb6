//! LowNodeUtilization on measured usage.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};
use support::assert_says;

use crate::harness::{
    Plane, Process, answer, client, evicted, free_ports, metric, node, pod, response, wait_until,
};

fn policy(provider: Value, resource: &str, usage: Value) -> Value {
    let args = json!({
        "thresholds": {resource: 30},
        "targetThresholds": {resource: 70},
        "metricsUtilization": usage,
    });
    json!({
        "apiVersion": "descheduler/v1alpha2",
        "kind": "DeschedulerPolicy",
        "metricsProviders": [provider],
        "profiles": [{
            "name": "main",
            "pluginConfig": [{"name": "LowNodeUtilization", "args": args}],
            "plugins": {"balance": {"enabled": ["LowNodeUtilization"]}},
        }],
    })
}

/// Two nodes that are alike in their requests.
fn add_equal_pods(plane: &Plane) {
    for name in ["hot", "cold"] {
        plane.add_node(node(name));
        plane.add_running(pod(&format!("shop/{name}-0"), name));
    }
}

#[test]
fn usage_comes_from_the_metrics_api() {
    let plane = Plane::start();
    let account = plane.deploy();
    add_equal_pods(&plane);
    let source = json!({"source": "KubernetesMetrics"});
    let policy = policy(source.clone(), "cpu", source);
    assert_says(plane.run_once(&account, &policy, "").exits(2).stderr, "NodeMetrics");

    // metrics-server needs kubelets, so custom resources take its place in the API.
    plane.define("metrics.k8s.io", "v1beta1", ["NodeMetrics", "nodes"], "Cluster");
    let api = plane.define("metrics.k8s.io", "v1beta1", ["PodMetrics", "pods"], "Namespaced");
    let version = api.trim_start_matches("/apis/");
    for (name, of_node, of_pod) in [("hot", "7", "2"), ("cold", "1", "500m")] {
        let usage = |cpu| json!({"cpu": cpu, "memory": "1Gi"});
        let metrics = json!({
            "apiVersion": version, "kind": "NodeMetrics", "metadata": {"name": name}, "usage": usage(of_node),
        });
        plane.create(&format!("{api}/nodes"), metrics);
        let metrics = json!({
            "apiVersion": version, "kind": "PodMetrics", "metadata": {"name": format!("{name}-0")},
            "containers": [{"name": "main", "usage": usage(of_pod)}],
        });
        plane.create(&format!("{api}/namespaces/shop/pods"), metrics);
    }
    assert_eq!(evicted(&plane.run_once(&account, &policy, "").exits(0).json()), ["shop/hot-0"]);
}

#[test]
fn without_the_metrics_api_a_repeating_run_loses_only_the_plugin_that_needs_it() {
    let plane = Plane::start();
    plane.add_drained_pods(&["shop/web-0"]);
    let source = json!({"source": "KubernetesMetrics"});
    let mut policy = policy(source.clone(), "cpu", source);
    let (profile, taints) = (&mut policy["profiles"][0], "RemovePodsViolatingNodeTaints");
    profile["pluginConfig"].as_array_mut().unwrap().push(json!({"name": taints}));
    profile["plugins"]["deschedule"] = json!({"enabled": [taints]});

    let flags = "--evict --descheduling-interval 1h --listen 127.0.0.1:0";
    let mut run = Process::start(&mut plane.run(&plane.admin(), &policy, flags));
    run.logs("cycle done");
    let failures = r#"kubetrial_plugin_failures_total{plugin="LowNodeUtilization"}"#;
    assert_eq!(metric(&run.url(), failures), 1.0);
    let run = run.terminate().exits(0);
    assert_says(&run.stderr, "cannot list NodeMetrics");
    assert_eq!(evicted(&run.json()), ["shop/web-0"]);
}

#[test]
fn usage_comes_from_prometheus_which_can_also_scrape_us() {
    let plane = Plane::start();
    add_equal_pods(&plane);
    let with = |prometheus: Value, query: &str| {
        let provider = json!({"source": "Prometheus", "prometheus": prometheus});
        policy(
            provider,
            "MetricResource",
            json!({"source": "Prometheus", "prometheus": {"query": query}}),
        )
    };
    let address = format!("127.0.0.1:{}", free_ports());
    let prometheus = json!({"url": format!("https://{address}")});
    let [certificate, key] = ["tls.crt", "tls.key"].map(|name| plane.file(name));
    let tls = json!({"tls_server_config": {"cert_file": certificate, "key_file": key}});
    let trust = format!("--prometheus-ca-file {certificate}");
    let query = r#"label_replace(vector(0.5 + 0.4), "instance", "hot", "", "")
        or label_replace(vector(0.1), "instance", "cold", "", "")"#;

    let flags = &format!("--descheduling-interval 500ms --listen 127.0.0.1:0 {trust}");
    let mut run =
        Process::start(&mut plane.run(&plane.admin(), &with(prometheus.clone(), query), flags));
    let scrape = json!({
        "job_name": "kubetrial",
        "scrape_interval": "1s",
        "static_configs": [{"targets": [run.url().trim_start_matches("http://")]}],
    });
    let config =
        plane.files.write("prometheus.yaml", json!({"scrape_configs": [scrape]}).to_string());
    // The plugin fails for as long as Prometheus is not there, and the run goes on.
    wait_until("a failure", || run.stdout().contains("cannot query Prometheus"));
    let _prometheus = Process::start(Command::new("prometheus").args([
        format!("--config.file={config}"),
        format!("--storage.tsdb.path={}", plane.files.path("samples")),
        format!("--web.config.file={}", plane.files.write("web.yaml", tls.to_string())),
        format!("--web.listen-address={address}"),
    ]));
    wait_until("a scrape that shows the eviction", || {
        let url = format!("https://{address}/api/v1/query?query=descheduler_pods_evicted_total");
        let (_, found) = answer(client(Some(&certificate)).get(url).call());
        found.contains(r#""node":"hot""#)
    });
    drop(run);
    let untrusting = plane.run_once(&plane.admin(), &with(prometheus.clone(), query), "");
    assert_says(untrusting.exits(1).stdout, "certificate");
    let once = |policy| plane.run_once(&plane.admin(), &policy, &trust);
    assert_eq!(evicted(&once(with(prometheus.clone(), query)).exits(0).json()), ["shop/hot-0"]);
    assert_says(once(with(prometheus, "1 +")).exits(1).stdout, "parse error");

    // Prometheus knows nothing of tokens, so a stand-in for its proxy shows what is sent.
    let secret =
        json!({"metadata": {"name": "token"}, "stringData": {"prometheusAuthToken": "sesame"}});
    plane.create("/api/v1/namespaces/bank/secrets", secret);
    let authorization = |token: Value| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let proxy = std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            stream.write_all(response(401, "").as_bytes()).unwrap();
            head.into_iter().find(|line| line.starts_with("authorization"))
        });
        assert_says(
            once(with(json!({"url": url, "authToken": token}), query)).exits(1).stdout,
            "401",
        );
        proxy.join().unwrap()
    };
    let reference = json!({"secretReference": {"namespace": "bank", "name": "token"}});
    assert_eq!(authorization(reference).as_deref(), Some("authorization: Bearer sesame"));
    assert_eq!(authorization(Value::Null), None, "the kubeconfig's token is not for Prometheus");
}
