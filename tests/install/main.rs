//! End-to-end tests of how kubetrial and its plugins reach a user. They run other programs and
//! take minutes, so `make test-install` runs them and `make test` does not.

mod archive;
mod go;
mod manual;
mod oci;
mod release;
mod tokens;

use std::process::Command;

use serde_json::Value;
use support::{Run, Scratch};

/// Two nodes, and pods of which `shop/web-0` has restarted 12 times and `shop/web-1` twice.
const CLUSTER: &str = "host/templates/new/descheduler/cluster.yaml";

#[track_caller]
fn run(command: &mut Command) -> Run {
    match command.output() {
        Ok(output) => output.into(),
        Err(error) => panic!("this test needs {}: {error}", command.get_program().display()),
    }
}

/// A command that runs a component's one descheduler plugin on [`CLUSTER`].
fn deschedule(scratch: &Scratch, component: &str, plugin: &str, args: &str) -> Command {
    let policy = format!(
        "apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: main
    pluginConfig: [{{name: {plugin}, args: {args}}}]
    plugins: {{deschedule: {{enabled: [{plugin}]}}}}"
    );
    let mut command = support::command();
    command.args(["deschedule", "--output", "json", "--plugin", component]);
    command.arg("--cluster").arg(support::repository(CLUSTER));
    command.args(["--policy", &scratch.write("policy.yaml", policy)]);
    command
}

fn evicted(report: &Value) -> Vec<&str> {
    let evictions = report["evictions"].as_array().unwrap();
    evictions.iter().map(|eviction| eviction["pod"].as_str().unwrap()).collect()
}
