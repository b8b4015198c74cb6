//! Dumps as they arrive: support bundles, archives, and other tools' exports.

use std::fs::File;
use std::io::{Cursor, Write};

use kubetrial::Cluster;
use serde_json::{Value, json};
use support::{Run, Scratch, assert_says, command};

use crate::draining::{deschedule, evicted, objects, policy, run};
use crate::{contents, gzip, load, without_type};

type Files = Vec<(&'static str, Vec<u8>)>;

fn bare(objects: &[Value]) -> Value {
    objects.iter().cloned().map(without_type).collect()
}

fn typed(kind: &str, objects: &[Value]) -> Value {
    json!({"kind": format!("{kind}List"), "apiVersion": "v1", "items": bare(objects)})
}

fn bundle() -> Files {
    let all = objects();
    let files = [
        ("resources/nodes.json", typed("Node", &all[..2])),
        ("resources/pods/shop.json", typed("Pod", &all[2..])),
        ("resources/auth-cani-list/shop.json", json!([{"verbs": ["get"], "resources": ["pods"]}])),
        ("resources/groups.json", json!([{"name": "apps", "versions": []}])),
        ("info/cluster_version.json", json!({"string": "v1.34.0"})),
        ("logs/web.log", json!("{")),
        ("__MACOSX/resources/._nodes.json", json!("{")),
    ];
    files.map(|(name, content)| (name, content.to_string().into())).into()
}

fn with(name: &'static str, content: &str) -> Files {
    [bundle(), vec![(name, content.into())]].concat()
}

fn tar(files: &Files) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, &content[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

/// With each entry's size after its content, as Go and macOS write it.
fn zip(files: &Files) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new_stream(Cursor::new(Vec::new()));
    for (name, content) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner().into_inner()
}

/// Runs a command on the files as a folder and in each kind of archive.
fn in_each_form(command: &str, files: &Files, check: impl Fn(Run)) {
    let scratch = Scratch::default();
    for (name, content) in files {
        scratch.write(&format!("folder/{name}"), content);
    }
    let archives = [("a.tgz", gzip(tar(files))), ("a.zip", zip(files))];
    let archives = archives.map(|(name, content)| scratch.write(name, content));
    for dump in archives.into_iter().chain([scratch.path("folder")]) {
        check(run(command, &dump, policy()));
    }
}

#[test]
fn files_that_hold_no_objects_are_passed_over() {
    in_each_form("deschedule", &bundle(), |run| {
        assert_eq!(run.stderr, "");
        assert_eq!(evicted(&run.exits(0).json()), ["shop/web"]);
    });
}

#[test]
fn a_malformed_file_of_another_kind_is_named_and_the_trial_may_pass() {
    let redacted = "- kind: Disk\n  metadata: {name: one}\n  status:\n    ip: ***HIDDEN***\n";
    in_each_form("trial", &with("resources/disks.example.com/shop.yaml", redacted), |run| {
        assert_says(&run.stderr, "disks.example.com");
        assert_eq!(run.exits(0).json()["verdict"], "pass");
    });
}

#[test]
fn no_trial_passes_if_a_malformed_file_could_have_held_pods_nodes_or_budgets() {
    for (name, content) in [
        ("resources/pods/bank.json", "not JSON: ["),
        ("more.yaml", "kind: PodDisruptionBudget\nspec: ***HIDDEN***"),
        ("more.json", r#"{"items": [{"kind": "Service"}, "#),
        ("resources/pods-errors.json", r#"{"bank": "forbidden"}"#),
    ] {
        in_each_form("trial", &with(name, content), |run| {
            assert_says(&run.stderr, "the dump is incomplete");
            assert_says(&run.stderr, name);
            let report = run.json();
            assert_eq!(report["verdict"], "warn", "{name}");
            assert_eq!(report["findings"][0]["kind"], "unknown-outcome");
        });
    }
}

#[test]
fn an_archive_may_come_through_a_pipe_and_hold_gzip() {
    let files = vec![("./all.json.gz", gzip(json!(objects()).to_string()))];
    for archive in [tar(&files), zip(&files), gzip(zip(&files))] {
        let stdin = File::open(Scratch::default().write("stdin", archive)).unwrap();
        let mut why = command();
        why.args(["schedule", "--cluster", "-", "--pod", "examples/deployment.yaml", "-o", "json"]);
        let report = Run::from(why.stdin(stdin).output().unwrap()).exits(0).json();
        assert_eq!(report["placements"][0]["node"], "b");
    }
}

#[test]
fn an_archive_cut_anywhere_is_refused_or_complete() {
    let files = bundle()[..2].to_vec();
    for archive in [tar(&files), gzip(tar(&files)), zip(&files)] {
        let whole = contents(&load(&archive).unwrap());
        assert_eq!(whole.len(), 3);
        for length in (0..archive.len()).step_by(7) {
            match load(&archive[..length]) {
                Ok(cluster) => assert_eq!(contents(&cluster), whole, "cut at {length}"),
                Err(error) => assert_says(error, "dump.txt"),
            }
        }
    }
}

#[test]
fn an_archive_past_a_limit_is_refused() {
    let header = |kind, name: &str, size| {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_path(name).unwrap();
        header.set_size(size);
        header.set_cksum();
        header.as_bytes().to_vec()
    };
    let refusal = |archive: Vec<u8>| load(archive).unwrap_err();
    assert_says(refusal(header(tar::EntryType::Regular, "a.json", 17 << 30)), "more than 16 GiB");
    let long_name = [header(tar::EntryType::GNULongName, "a", 2 << 20), vec![b'a'; 2 << 20]];
    assert_says(refusal(long_name.concat()), "headers pass 1 MiB");
    let thousand = gzip(header(tar::EntryType::Directory, "a", 0).repeat(1000));
    assert_says(refusal(thousand.repeat(1001)), "more than 1,000,000 entries");
}

#[test]
fn the_logs_in_a_cluster_info_dump_are_passed_over() {
    let all = objects();
    let mark = |word| format!("==== {word} logs for container app of pod shop/web ====\n");
    let (nodes, pods) = (typed("Node", &all[..2]), typed("Pod", &all[2..]));
    let logs = format!("{}started\n{{\"level\": \"info\"\n", mark("START"));
    let whole = format!("{nodes:#}\n{logs}{}{pods:#}", mark("END"));
    let scratch = Scratch::default();
    let report = deschedule(&scratch.write("dump", whole), policy()).exits(0).json();
    assert_eq!(evicted(&report), ["shop/web"]);
    assert_says(Cluster::from_yaml(&format!("{nodes}\n{logs}")).unwrap_err(), "line 2: the logs");
}

#[test]
fn the_scheduler_simulators_export_is_read() {
    let all = objects();
    let export = json!({
        "pods": bare(&all[2..]), "nodes": bare(&all[..2]), "pvs": [], "pvcs": null,
        "storageClasses": [], "priorityClasses": [], "namespaces": [], "schedulerConfig": {},
    });
    let scratch = Scratch::default();
    let report = deschedule(&scratch.write("dump", export.to_string()), policy()).exits(0).json();
    assert_eq!(evicted(&report), ["shop/web"]);
}
