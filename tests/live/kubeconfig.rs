//! These need no control plane: the error of a closed port shows which cluster was chosen.

use support::{Run, Scratch, assert_says};

use crate::harness::free_ports;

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
