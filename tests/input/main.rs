//! End-to-end tests: dumps and policies as people save or type them.

mod blame;
mod bundles;
mod command_line;
mod draining;
mod editors;
mod faults;
mod forms;
mod wrappers;

use std::fs::File;
use std::io::Write;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use kubetrial::cluster::Cluster;
use serde_json::Value;

/// A node, and a pod that fits on it.
const SMALL: &str = "\
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: a
  status:
    allocatable:
      cpu: \"2\"
      pods: \"110\"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      owner: Zoë 🦀
    name: web
    namespace: shop
  spec:
    containers:
    - name: web
      resources:
        requests:
          cpu: 500m
kind: List
metadata:
  resourceVersion: \"\"
";

/// A List as kubectl writes it, with many kinds of objects.
fn recorded_dump() -> Value {
    let path = support::repository("tests/conformance/deschedule/clusters/mixed-15n-10.json.gz");
    serde_json::from_reader(GzDecoder::new(File::open(path).unwrap())).unwrap()
}

/// Every node and pod, whole but for the type, which the items of a typed list leave out.
fn contents(cluster: &Cluster) -> Vec<Value> {
    let nodes = cluster.nodes().map(|node| node.object().unwrap());
    nodes.chain(cluster.pods().map(|pod| pod.object().unwrap())).map(without_type).collect()
}

fn without_type(mut object: Value) -> Value {
    object.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion");
    object
}

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn load(content: impl AsRef<[u8]>) -> kubetrial::Result<Cluster> {
    Cluster::from_path(support::Scratch::default().write("dump.txt", content))
}
