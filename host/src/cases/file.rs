//! Finds cases' files, and reads them.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value;

use super::expected::{Results, each};
use crate::cluster::{KubernetesVersion, Time};
use crate::descheduler::Policy;
use crate::input::{Document, Source};
use crate::sandbox::Grant;
use crate::scheduler::Config;
use crate::simulation::fields::{Result, given, name, number, read_file};
use crate::trial::Scenario;
use crate::{Cluster, InputError};

pub(crate) const KIND: &str = "TestCase";
/// Each is a path, or is written in place.
const INPUTS: [&str; 4] = ["cluster", "policy", "config", "scenario"];
const OTHER_KEYS: [&str; 11] = [
    "description",
    "plugin",
    "only",
    "args",
    "plugins",
    "allow",
    "now",
    "seed",
    "seeds",
    "kubernetesVersion",
    "expect",
];

/// What a host needs for a case. Cases that agree in this share one.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Plugins {
    /// The plugin on trial: a component, or a plugin's name.
    pub subject: Option<String>,
    /// The subject is among them if it is a component.
    pub components: Vec<String>,
    pub grants: Vec<Grant>,
}

pub(crate) struct Case {
    pub path: PathBuf,
    pub document: Document,
    pub description: Option<String>,
    pub plugins: Plugins,
    pub only: Vec<String>,
    pub policy: Option<Policy>,
    pub config: Option<Config>,
    pub scenario: Option<Scenario>,
    pub now: Option<Time>,
    pub seed: Option<u64>,
    pub seeds: Option<usize>,
    pub(super) expected: Results,
    version: Option<KubernetesVersion>,
}

impl Case {
    /// The cases in these files, and in these folders at any depth.
    pub(crate) fn read_all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        for path in paths {
            files.extend(if path.is_dir() { cases_in(path)? } else { vec![path.clone()] });
        }
        files.into_iter().unique().map(Self::read).collect()
    }

    fn read(path: PathBuf) -> Result<Self> {
        let file = Document::read_one(&Source::Path(path.clone()))?;
        Self::from_document(path, file)
    }

    pub(crate) fn from_document(path: PathBuf, file: Document) -> Result<Self> {
        let document = read_file(&Source::Part(file), KIND, &[&INPUTS[..], &OTHER_KEYS].concat())?;
        let (folder, at) = (folder_of(&path), |key| given(document.get(key)));
        let names =
            |key, what| at(key).map_or(Ok(Vec::new()), |list| each(&list, |it| name(&it, what)));
        let subject = at("plugin")
            .map(|it| name(&it, "a component's file, or a plugin's name"))
            .transpose()?;
        let is_component = |it: &&String| it.contains(['/', '\\', '.']);
        let locate = |it: &String| match it.contains("://") {
            true => it.clone(),
            false => folder.join(it).display().to_string(),
        };
        let others = names("plugins", "a component's file")?;
        let plugins = Plugins {
            components: subject
                .iter()
                .filter(is_component)
                .chain(&others)
                .map(locate)
                .unique()
                .collect(),
            subject: subject.as_ref().filter(is_component).map(locate).or(subject.clone()),
            grants: at("allow")
                .map_or(Ok(Vec::new()), |list| each(&list, |it| parsed(&it, "a grant")))?,
        };
        if let Some(stray) = at("args").or(at("only")).filter(|_| subject.is_none()) {
            return Err(stray
                .error("this is about the plugin, and the case has none")
                .help("add `plugin: FILE`"));
        }
        let scenario = |written: Document| {
            let source = source(&written, folder);
            let own_folder =
                if let Source::Path(path) = &source { folder_of(path) } else { folder };
            Scenario::read(&source, own_folder)
        };
        let whole =
            |it: Document| it.value().as_u64().ok_or_else(|| it.error("expected a whole number"));
        Ok(Self {
            description: at("description").map(|it| name(&it, "a sentence")).transpose()?,
            plugins,
            only: names("only", "a plugin's name")?,
            policy: at("policy").map(|it| Policy::read(&source(&it, folder))).transpose()?,
            config: at("config").map(|it| Config::read(&source(&it, folder))).transpose()?,
            scenario: at("scenario").map(scenario).transpose()?,
            now: at("now").map(|it| parsed(&it, "a time")).transpose()?,
            seed: at("seed").map(whole).transpose()?,
            seeds: at("seeds").map(|it| number(&it, 10_000)).transpose()?,
            version: at("kubernetesVersion").map(|it| parsed(&it, "a version")).transpose()?,
            expected: Results::read(&document.get("expect"))?,
            document: document.clone(),
            path: path.clone(),
        })
    }

    /// None if it has none of its own.
    pub(crate) fn cluster(&self) -> crate::Result<Option<Cluster>> {
        let Some(written) = given(self.document.get("cluster")) else { return Ok(None) };
        let parts = if written.value().is_array() {
            written.elements().collect()
        } else {
            vec![written.clone()]
        };
        if parts.is_empty() {
            return Err(written.error("the cluster has no nodes").into());
        }
        let sources = parts.iter().map(|part| source(part, folder_of(&self.path))).collect_vec();
        let cluster = Cluster::from_dump(&sources, &mut |_| {})?;
        Ok(Some(self.version.into_iter().fold(cluster, Cluster::with_kubernetes_version)))
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn source(written: &Document, folder: &Path) -> Source<'static> {
    written
        .value()
        .as_str()
        .map_or_else(|| Source::Part(written.clone()), |path| Source::Path(folder.join(path)))
}

fn parsed<T: std::str::FromStr<Err: std::fmt::Display>>(value: &Document, what: &str) -> Result<T> {
    name(value, what)?.parse().map_err(|why| value.error(why))
}

/// Dumps, policies and scenarios may lie among the cases. What might be a misspelt case is taken for one.
fn cases_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let none = || {
        InputError::new(folder.display(), "the folder has no cases")
            .help("`kubetrial test --help` shows one")
    };
    let whole = Source::Path(folder.into());
    let mut files = Vec::new();
    for file in whole.files()? {
        let Source::Path(path) = &file else { continue };
        let might_be_case = |it: &Document| {
            let value = it.value();
            let is_object =
                value.get("kind").is_some_and(|kind| kind != KIND) || value.get("items").is_some();
            value.get("expect").is_some() || value.is_object() && !is_object
        };
        match Document::read_all(&file) {
            Ok(documents) if !documents.is_empty() && !documents.iter().any(might_be_case) => {}
            documents => files.push((path.clone(), documents.unwrap_or_default())),
        }
    }
    let inputs = files.iter().flat_map(|(path, documents)| {
        let written = documents.iter().flat_map(|it| INPUTS.map(|key| &it.value()[key]));
        let paths =
            written.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        paths
            .filter_map(Value::as_str)
            .filter_map(|it| folder_of(path).join(it).canonicalize().ok())
    });
    let inputs = inputs.collect_vec();
    files.retain(|(path, documents)| {
        let is_input =
            path.canonicalize().is_ok_and(|path| inputs.iter().any(|it| path.starts_with(it)));
        !is_input || documents.iter().any(|it| it.value().get("expect").is_some())
    });
    if files.is_empty() {
        Err(none())
    } else {
        Ok(files.into_iter().map(|(path, _)| path).collect())
    }
}
