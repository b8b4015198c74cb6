//! The manual's examples that need a cluster, run as they stand there.

use std::process::Command;

use support::manual::{Needs, Workdir, examples, scripts};
use support::{Run, assert_says};

use crate::harness::{Plane, Process, pod};

const EXTENDER: &str = "127.0.0.1:8888";

/// Someone who follows the manual, as the plane's administrator.
struct Reader {
    plane: Plane,
    workdir: Workdir,
}

impl Reader {
    fn shell(&self, line: &str) -> Command {
        let mut shell = self.workdir.shell(&format!("PATH=~/.cargo/bin:$PATH\nexec {line}"));
        shell.env("KUBECONFIG", self.plane.admin()).env("HOME", self.workdir.0.path("home"));
        shell
    }

    fn run(&self, line: &str) {
        Run::from(self.shell(line).output().unwrap()).exits(0);
    }

    /// Only the port is changed, since the default one may be taken.
    fn start(&self, line: &str) -> Process {
        let (command, _comment) = line.split_once(" #").unwrap_or((line, ""));
        Process::start(&mut self.shell(&format!("{command} --listen 127.0.0.1:0")))
    }

    fn follow(&self, line: &str) {
        if line.starts_with("kubetrial serve") {
            let mut server = self.start(line);
            self.schedule_with(&server.url());
            server.terminate().exits(0);
        } else if line.starts_with("kubetrial run-scheduler") {
            let mut scheduler = self.start(line);
            scheduler.logs("following ");
            scheduler.terminate().exits(0);
        } else if line.contains("--descheduling-interval") {
            let mut run = self.start(line);
            run.logs("cycle done");
            run.terminate().exits(0);
        } else {
            self.run(line);
        }
    }

    /// Runs kube-scheduler with the configuration that the manual gives for `serve`.
    fn schedule_with(&self, url: &str) {
        let Self { plane, .. } = self;
        let mut configs = examples().into_iter().filter(|it| it.page == "docs/extender.md");
        let config = configs.find(|it| it.language == "yaml").unwrap().text;
        assert_says(&config, &format!("http://{EXTENDER}"));
        assert_says(support::kubetrial(["serve", "--help"]).stdout, EXTENDER);
        let config = config.replace(&format!("http://{EXTENDER}"), url);
        let config = format!("{config}clientConnection: {{kubeconfig: {}}}\n", plane.admin());
        let config = plane.files.write("config.yaml", config);
        let _scheduler = plane.component("kube-scheduler", &["--config", &config]);

        // Six of the node's eight CPUs pass the plugin's default, but not the manual's args.
        let [mut large, small] = ["shop/large-0", "shop/small-0"].map(|key| pod(key, ""));
        large["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "6".into();
        assert_says(plane.schedule(large), "too hot");
        assert_eq!(plane.schedule(small), "new");
    }
}

#[test]
fn each_command_works_and_only_those_that_say_so_evict() {
    let reader = Reader { workdir: Workdir::default(), plane: Plane::start() };
    let Reader { plane, workdir } = &reader;
    std::fs::create_dir_all(workdir.0.path("home/.cargo/bin")).unwrap();
    workdir.copy(support::repository("charts"), "charts");
    reader.run("kubectl -n kube-system create configmap descheduler --from-file=policy.yaml");
    plane.add_drained_pods(&["shop/web-0"]);

    for script in scripts(Needs::Cluster) {
        for line in script.text.replace("\\\n", "").lines() {
            reader.follow(line);
            let evicted = plane.survivors().is_empty();
            assert_eq!(evicted, line.contains("--evict"), "{}: {line}", script.page);
            if evicted {
                plane.delete("/api/v1/namespaces/shop/pods/web-0");
                plane.add_running(pod("shop/web-0", "old"));
            }
        }
    }
}
