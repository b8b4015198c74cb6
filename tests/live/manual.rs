//! The commands and the configuration in docs/running-live.md, as they stand there.

use std::process::Command;

use support::{Run, assert_says};

use crate::harness::{Plane, Process, drained, node, pod, policy};

const PAGE: &str = include_str!("../../docs/running-live.md");

fn blocks(language: &'static str) -> impl Iterator<Item = &'static str> {
    let blocks = PAGE.split("```").skip(1).step_by(2);
    blocks.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// A line for a shell, in the plane's folder and with its administrator's kubeconfig.
fn shell(plane: &Plane, line: &str) -> Command {
    let mut shell = Command::new("sh");
    for (name, value) in support::command().get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    let folder = support::binary().with_file_name("");
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    shell.env("PATH", path).env("KUBECONFIG", plane.admin());
    shell.env("KUBECACHEDIR", plane.file("kubectl")).current_dir(plane.files.path(""));
    shell.args(["-c", &format!("exec {line}")]);
    shell
}

#[test]
fn each_command_on_the_page_works_and_kube_scheduler_takes_its_configuration() {
    let plane = Plane::start();
    plane.add_node(drained("old"));
    plane.add_node(node("new"));
    plane.add_running(pod("shop/web-0", "old"));
    for (file, package) in [("plugin.wasm", "restarts"), ("cool_nodes.wasm", "cool-nodes")] {
        plane.files.write(file, std::fs::read(support::guest(package)).unwrap());
    }
    plane.files.write("policy.yaml", policy("RemovePodsViolatingNodeTaints").to_string());
    let finish = |command: &mut Command| Run::from(command.output().unwrap()).exits(0);
    // The default ports may be taken.
    let start = |line| Process::start(&mut shell(&plane, &format!("{line} --listen 127.0.0.1:0")));

    let lines: Vec<_> = blocks("sh").flat_map(str::lines).collect();
    let [snapshot, trial, dry_run, run, serve, build, apply] = lines[..] else {
        panic!("not every command is run here: {lines:#?}");
    };
    assert!(build.starts_with("docker build"), "only this one cannot be run");
    finish(shell(&plane, apply).current_dir(support::repository("")));
    assert_says(finish(&mut shell(&plane, snapshot)).stderr, "2 nodes, 1 pod");
    assert_says(finish(&mut shell(&plane, trial)).stdout, "Restarts");
    assert_says(finish(&mut shell(&plane, dry_run)).stdout, "shop/web-0");
    assert_eq!(plane.survivors(), ["shop/web-0"]);
    let mut run = start(run);
    run.logs("cycle done");
    run.terminate().exits(0);
    assert_eq!(plane.survivors(), [""; 0]);

    let mut server = start(serve);
    let [config] = blocks("yaml").collect::<Vec<_>>()[..] else { panic!("one configuration") };
    let default = "127.0.0.1:8888";
    assert_says(support::kubetrial(["serve", "--help"]).stdout, default);
    assert_says(config, &format!("http://{default}"));
    let config = config.replace(&format!("http://{default}"), &server.url());
    let config = format!("{config}clientConnection: {{kubeconfig: {}}}\n", plane.admin());
    let _scheduler =
        plane.component("kube-scheduler", &["--config", &plane.files.write("config.yaml", config)]);

    // Six of the node's eight CPUs pass the plugin's default, but not the page's args.
    let [mut large, small] = ["shop/large-0", "shop/small-0"].map(|key| pod(key, ""));
    large["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "6".into();
    assert_says(plane.schedule(large), "too hot");
    assert_eq!(plane.schedule(small), "new");
}
