//! End-to-end tests of a plugin author's tools: `kubetrial test` and `kubetrial fuzz`.

mod cases;
mod fuzz;
mod update;

use support::{Run, Scratch, guest};

/// `shop/web-0` has restarted 12 times and `shop/web-1` twice, and `shop/new` is pending.
const CLUSTER: &str = "
- {kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}}
- {kind: Node, metadata: {name: b}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}}
- kind: Pod
  metadata: {name: web-0, namespace: shop, ownerReferences: [{kind: StatefulSet, name: web}]}
  spec: {nodeName: a, containers: [{name: main, resources: {requests: {cpu: 1}}}]}
  status: {containerStatuses: [{name: main, restartCount: 12}]}
- kind: Pod
  metadata: {name: web-1, namespace: shop, ownerReferences: [{kind: StatefulSet, name: web}]}
  spec: {nodeName: a, containers: [{name: main}]}
  status: {containerStatuses: [{name: main, restartCount: 2}]}
- kind: Pod
  metadata: {name: new, namespace: shop}
  spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}
";

/// A folder with `cluster.yaml`, and with these guests under their own names.
struct Project(Scratch);

impl Project {
    fn with(guests: &[&str]) -> Self {
        let files = Scratch::default();
        files.write("cluster.yaml", CLUSTER);
        for name in guests {
            std::fs::copy(guest(name), files.path(&format!("{name}.wasm"))).unwrap();
        }
        Self(files)
    }

    /// The arguments are split at spaces.
    fn run(&self, args: &str) -> Run {
        support::command()
            .current_dir(self.0.path(""))
            .args(args.split(' '))
            .output()
            .unwrap()
            .into()
    }

    /// Writes `tests/case.yaml` and runs it.
    fn test(&self, case: &str, flags: &str) -> Run {
        self.0.write("tests/case.yaml", case);
        self.run(format!("test tests {flags}").trim_end())
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.0.path(file)).unwrap()
    }
}
