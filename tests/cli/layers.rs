//! The host's imports keep to the layers in `docs/architecture.md`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use support::repository;

/// What `lib.rs` re-exports, with the module that it comes from.
const REEXPORTS: [(&str, &str); 6] = [
    ("Cluster", "cluster"),
    ("Error", "error"),
    ("InputError", "error"),
    ("Result", "error"),
    ("Host", "sandbox"),
    ("Point", "point"),
];

/// Words that only some modules may use.
const CONFINED: [(&str, &[&str]); 11] = [
    ("wasmtime::", &["sandbox"]),
    ("kube::", &["live"]),
    ("k8s_openapi::", &["live"]),
    ("oci_client::", &["oci"]),
    ("ureq::", &["scheduler/extender", "live/descheduling/prometheus"]),
    ("tokio::", &["live", "oci"]),
    ("clap::", &["cli", "project/new"]),
    ("println!", &["cli"]),
    ("eprintln!", &["cli"]),
    ("io::stdout", &["cli"]),
    ("anstream::", &["cli"]),
];

struct File {
    /// From `host/src`, without the extension.
    name: String,
    /// Without comments, strings and unit tests.
    code: String,
}

impl File {
    fn new(name: &str, text: &str) -> Self {
        let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = text.lines().flat_map(|line| {
            let outside_strings = line.split("//").next().unwrap().split('"').step_by(2);
            outside_strings.chain(["\n"])
        });
        Self { name: name.into(), code: lines.collect() }
    }

    fn module(&self) -> &str {
        self.name.split('/').next().unwrap()
    }

    fn uses(&self, word: &str) -> bool {
        let is_part = |c: char| c.is_alphanumeric() || c == '_';
        self.code.match_indices(word).any(|(at, _)| !self.code[..at].ends_with(is_part))
    }

    /// The first name of each path that starts at the crate's root.
    fn imports(&self) -> BTreeSet<&str> {
        let depth = self.name.trim_end_matches("/mod").split('/').count();
        let roots = ["crate::".to_owned(), "super::".repeat(depth)];
        let paths = roots.iter().flat_map(|root| {
            self.code.match_indices(root).map(|(at, root)| &self.code[at + root.len()..])
        });
        let source = |name| REEXPORTS.iter().find(|it| it.0 == name).map_or(name, |it| it.1);
        paths.flat_map(first_names).map(source).collect()
    }
}

/// `a` for `a::b`, and `a` and `c` for `{a::{b, d}, c}`.
fn first_names(path: &str) -> Vec<&str> {
    fn name(text: &str) -> &str {
        text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    }
    if !path.starts_with('{') {
        return vec![name(path)];
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for (at, character) in path.char_indices() {
        depth += i32::from(character == '{') - i32::from(character == '}');
        match (depth, character) {
            (0, _) => break,
            (1, '{' | ',') => names.push(name(&path[at + 1..])),
            _ => {}
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn files() -> Vec<File> {
    fn add(root: &Path, folder: &Path, files: &mut Vec<File>) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.strip_prefix(root).unwrap().with_extension("");
            match name.to_str().unwrap() {
                "lib" | "main" => {}
                _ if name.ends_with("tests") => {}
                _ if path.is_dir() => add(root, &path, files),
                name => files.push(File::new(name, &fs::read_to_string(&path).unwrap())),
            }
        }
    }
    let (root, mut files) = (repository("host/src"), Vec::new());
    add(&root, &root, &mut files);
    files
}

/// The modules in the first column of the table, in order.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let section = page.split("## The host's layers").nth(1).unwrap().split("\n## ").next().unwrap();
    let cells = section.lines().filter_map(|line| line.split('|').nth(1));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(String::from).collect()
}

/// Each import of a later layer, or of something that is in no layer.
fn wrong_imports(file: &File, layers: &[String]) -> Vec<String> {
    let own = layers.iter().position(|it| it == file.module());
    let allowed = &layers[..own.map_or(0, |own| own + 1)];
    let wrong = file.imports().into_iter().filter(|name| !allowed.iter().any(|it| it == name));
    wrong.map(|name| format!("{} imports {name}", file.name)).collect()
}

#[test]
fn the_table_has_every_module_and_no_other() {
    let files = files();
    let (modules, layers) = (BTreeSet::from_iter(files.iter().map(File::module)), layers());
    assert_eq!(modules, layers.iter().map(String::as_str).collect());
}

#[test]
fn each_module_imports_only_earlier_ones() {
    let layers = layers();
    let wrong: Vec<_> = files().iter().flat_map(|file| wrong_imports(file, &layers)).collect();
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn an_import_that_points_the_wrong_way_is_found_in_any_form() {
    for (name, code, found) in [
        ("error", "struct E(Box<crate::sandbox::Failure>);", "error imports sandbox"),
        ("input/a", "use crate::{text::{a, b}, live};", "input/a imports live"),
        ("cluster/mod", "use crate::{\n    Error,\n    Host,\n};", "cluster/mod imports sandbox"),
        ("report/a", "use super::super::live::Api;", "report/a imports live"),
    ] {
        assert_eq!(wrong_imports(&File::new(name, code), &layers()), [found]);
    }
}

#[test]
fn libraries_and_printing_stay_in_their_modules() {
    let files = files();
    for (word, homes) in CONFINED {
        let strays = files.iter().filter(|it| !homes.iter().any(|home| it.name.starts_with(home)));
        let strays: Vec<_> = strays.filter(|it| it.uses(word)).map(|it| &it.name).collect();
        assert!(strays.is_empty(), "{word} belongs in {homes:?}, but is in {strays:?}");
    }
    assert!(files.iter().any(|it| it.uses("wasmtime::")), "no word is ever found");
}

#[test]
fn the_two_frameworks_know_nothing_of_each_other() {
    for file in files().iter().filter(|it| it.module() == "scheduler") {
        assert!(!file.imports().contains("descheduler"), "{}", file.name);
    }
}
