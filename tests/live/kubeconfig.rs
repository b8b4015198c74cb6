//! Every kubeconfig that kubectl accepts, and errors that say the way out.

use std::fs::read_to_string;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread::spawn;

use serde_json::{Value, json};
use support::{Run, Scratch, assert_says};

use crate::harness::{Mock, Plane, free_ports, response};

fn kubeconfig(files: &Scratch, context: &str, port: u16) -> String {
    let config = format!(
        "current-context: {context}
contexts: [{{name: {context}, context: {{cluster: {context}, user: {context}}}}}]
users: [{{name: {context}, user: {{token: hunter2}}}}]
clusters: [{{name: {context}, cluster: {{server: 'http://127.0.0.1:{port}'}}}}]
"
    );
    files.write(context, config)
}

/// The error of a closed port shows which cluster was chosen.
fn complaint(variable: &str, flags: &[&str]) -> String {
    let mut command = support::command();
    let output = command.env("KUBECONFIG", variable).arg("snapshot").args(flags).output();
    Run::from(output.unwrap()).exits(2).stderr
}

#[test]
fn the_cluster_is_chosen_as_kubectl_chooses_it() {
    let (files, port) = (Scratch::default(), free_ports());
    let [first, second] = [("first", port), ("second", port + 1)]
        .map(|(context, port)| kubeconfig(&files, context, port));
    let both = format!("{}:{first}:{second}", files.path("missing"));
    let server = |port| format!("127.0.0.1:{port}: cannot list");

    assert_says(complaint(&both, &[]), &server(port));
    assert_says(complaint(&both, &["--context", "second"]), &server(port + 1));
    assert_says(complaint(&first, &["--kubeconfig", &second]), &server(port + 1));
    assert_says(complaint(&both, &["--context", "third"]), "--context one of: first, second");
    assert_says(complaint(&files.path("missing"), &[]), "KUBECONFIG names no file that exists");
}

#[test]
fn a_broken_kubeconfig_is_named_but_not_quoted() {
    let files = Scratch::default();
    let broken = files.write("broken", "users: [{name: a, user: {token: hunter2}\nclusters: 3");
    let complaint = complaint(&broken, &[]);
    assert_says(&complaint, &broken);
    assert!(!complaint.contains("hunter2"), "{complaint}");
}

fn snapshot(cluster: Value, user: Value, variables: &[(&str, &str)]) -> Run {
    Mock::snapshot_with(cluster, user, variables, &[])
}

#[test]
fn a_server_needs_no_scheme_and_a_token_may_end_in_a_newline() {
    let (server, files) = (Mock::start(Vec::new()), Scratch::default());
    let users = [
        json!({"tokenFile": files.write("token", "abc\n")}),
        json!({"token": "abc\n", "tokenFile": "", "client-certificate": ""}),
    ];
    for user in users {
        snapshot(json!({"server": server.address}), user, &[]).exits(0);
    }
    assert!(server.requests().iter().all(|it| it.authorization == "Bearer abc"));
}

/// Joins every client to one server, whatever it asks for.
fn socks5_proxy(server: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let join = move |mut client: TcpStream| {
        for reply in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
            _ = client.read(&mut [0; 262])?;
            client.write_all(reply)?;
        }
        let mut server = TcpStream::connect(&server)?;
        let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
        spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut server, &mut client)
    };
    spawn(move || listener.incoming().flatten().for_each(|client| drop(join(client))));
    format!("socks5://{address}")
}

#[test]
fn proxies_are_used_as_kubectl_uses_them() {
    let [server, proxy] = [(); 2].map(|()| Mock::start(Vec::new()));
    let closed = format!("http://127.0.0.1:{}", free_ports());
    let through_socks =
        json!({"server": closed, "proxy-url": socks5_proxy(server.address.clone())});
    snapshot(through_socks, json!({}), &[]).exits(0);

    let named = format!("http://{}", proxy.address);
    for variables in [
        [("HTTPS_PROXY", &*named), ("HTTP_PROXY", &named)],
        [("HTTPS_PROXY", &named), ("NO_PROXY", "localhost,127.0.0.1,")],
    ] {
        snapshot(server.cluster(), json!({}), &variables).exits(0);
    }
    assert_eq!(proxy.requests().len(), 0, "loopback is reached directly");
}

#[test]
fn a_busy_server_is_asked_again_only_after_the_time_that_it_names() {
    let busy = response(429, "{}").replacen("\r\n", "\r\nRetry-After: 3\r\n", 1);
    let server = Mock::refusing(move |request, earlier| {
        let is_first = !earlier.iter().any(|it| it.resource == request.resource);
        (request.resource == "nodes" && is_first).then(|| busy.clone())
    });
    snapshot(server.cluster(), json!({}), &[]).exits(0);
    let mut requests = server.requests();
    requests.retain(|it| it.resource == "nodes");
    assert!((requests[1].arrived - requests[0].arrived).as_secs() >= 3);
}

#[test]
fn a_credential_plugin_runs_again_after_a_401() {
    let files = Scratch::default();
    let script = r#"echo >>"$0.runs"
printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "t%d"}}' $(wc -l <"$0.runs")"#;
    let script = files.write("plugin", script);
    let user = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": [script]}});
    // The first token stops being good once the nodes have been listed.
    let server = Mock::refusing(|request, earlier| {
        let has_expired = earlier.iter().any(|it| it.resource == "nodes");
        (has_expired && request.authorization == earlier[0].authorization)
            .then(|| response(401, "{}"))
    });
    snapshot(server.cluster(), user.clone(), &[]).exits(0);
    let mut tokens: Vec<_> = server.requests().into_iter().map(|it| it.authorization).collect();
    tokens.dedup();
    assert_eq!(tokens.len(), 2, "{tokens:?}");

    let server = Mock::refusing(|_, _| Some(response(401, "{}")));
    assert_says(snapshot(server.cluster(), user, &[]).exits(2).stderr, "log in again");
}

#[test]
fn an_error_names_the_context_the_server_and_the_way_out() {
    let plane = Plane::start();
    plane.kubectl("apply -f examples/deploy/namespace.yaml");
    plane.kubectl("create serviceaccount nobody -n kubetrial");
    let server = format!("https://127.0.0.1:{}", plane.port);
    let trusted = json!({"server": server, "certificate-authority": plane.file("tls.crt")});
    let other = plane.files.path("other.crt");
    support::certificate(&other, &plane.files.path("other.key"));
    let admin = json!({"token": read_to_string(plane.file("token")).unwrap()});
    let absent = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": plane.files.path("absent")});

    snapshot(trusted.clone(), admin.clone(), &[]).exits(0);
    for (cluster, user, way_out) in [
        (
            &json!({"server": server, "certificate-authority": other}),
            admin,
            "certificate-authority",
        ),
        (&trusted, json!({"token": "stale"}), "log in again"),
        (&trusted, json!({"exec": absent}), "credential plugin is installed"),
        (
            &trusted,
            json!({"token": plane.token_of("nobody")}),
            r#"{apiGroups: [""], resources: [nodes], verbs: [list]}"#,
        ),
    ] {
        let complaint = snapshot(cluster.clone(), user, &[]).exits(2).stderr;
        assert_says(&complaint, &format!("context \"own\", {server}"));
        assert_says(&complaint, way_out);
    }
}
