//! Any file, archives and gzip included, is a cluster or a clear error.

#![no_main]

use std::sync::LazyLock;

use kubetrial::Cluster;
use kubetrial_fuzz::shown;
use tempfile::NamedTempFile;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

libfuzzer_sys::fuzz_target!(|content: &[u8]| {
    std::fs::write(FILE.path(), content).unwrap();
    let Some(cluster) = shown(Cluster::from_path(FILE.path())) else { return };
    let node = cluster.nodes().next().expect("a dump without nodes is refused");
    for pod in cluster.pods() {
        pod.misfit_on(node.name()).unwrap();
    }
});
