//! Reads a scenario's file. A key that it does not know is an error, since a step that does less
//! than it was meant to could pass.

use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use serde_json::Value;

use super::{Action, NodeAction, NodeChoice, Step};
use crate::InputError;
use crate::admission::json::text;
use crate::cluster::{Effect, Kind, Taint, is_label_key};
use crate::input::{Document, Source};
use crate::scheduler::MOST_PODS;
use crate::simulation::api::{ObjectName, TaintChange};
use crate::simulation::controllers::ControllerKind;
use crate::text::{count, nearest, shorten, thousands};

type Result<T> = std::result::Result<T, InputError>;

const API_VERSION: &str = "kubetrial/v1";
const MOST_STEPS: usize = 100_000;
const MOST_ADDED_NODES: usize = 10_000;
const NODE_KEYS: &[&str] = &["nodes", "selector"];
const VERBS: [&str; 14] = [
    "evict", "drain", "cordon", "uncordon", "taint", "fail", "recover", "remove", "add", "scale",
    "restart", "apply", "delete", "wait",
];

pub(super) fn read(source: &Source, folder: &Path) -> Result<Vec<Step>> {
    let file = Document::read_kind(source, "Scenario")?;
    only_keys(&file, &["apiVersion", "kind", "metadata", "steps"])?;
    let version = file.get("apiVersion");
    if !version.value().is_null() && version.value() != API_VERSION {
        return Err(version
            .error(format_args!("expected {API_VERSION}"))
            .help("a later kubetrial may read it"));
    }
    extend(Vec::new(), list(&file.get("steps"), "steps")?, folder)
}

pub(super) fn extend(
    mut steps: Vec<Step>,
    more: Vec<Document>,
    folder: &Path,
) -> Result<Vec<Step>> {
    if let Some(extra) = more.get(MOST_STEPS.saturating_sub(steps.len())) {
        return Err(
            extra.error(format_args!("a scenario has at most {}", count(MOST_STEPS, "step")))
        );
    }
    let added_by =
        |step: &Step| if let Action::Add { count, .. } = step.action { count } else { 0 };
    let mut latest = steps.iter().filter_map(|step| step.at).max();
    let mut added: usize = steps.iter().map(added_by).sum();
    for written in more {
        let step = step(&written, folder)?;
        if step.at.is_some() && step.at < latest {
            let error = written.get("at").error("this is earlier than a step before it");
            return Err(error.help("put the steps in the order of their times"));
        }
        (latest, added) = (latest.max(step.at), added + added_by(&step));
        if added > MOST_ADDED_NODES {
            let most = count(MOST_ADDED_NODES, "node");
            return Err(step.body.error(format_args!("a scenario adds at most {most}")));
        }
        steps.push(step);
    }
    Ok(steps)
}

fn only_keys(map: &Document, known: &[&str]) -> Result<()> {
    let expected = format!("expected {}", known.join(", "));
    let entries =
        map.value().as_object().ok_or_else(|| map.error("this is no map").help(&expected))?;
    let Some(stray) = entries.keys().find(|key| !known.contains(&key.as_str())) else {
        return Ok(());
    };
    let meant = nearest(stray, known.iter().copied()).map(|meant| format!("did you mean {meant}?"));
    Err(map.get(stray).error("unknown key").help(meant.unwrap_or(expected)))
}

fn step(written: &Document, folder: &Path) -> Result<Step> {
    only_keys(written, &[&VERBS[..], &["at"]].concat())?;
    let verbs = VERBS.into_iter().filter(|verb| written.value().get(verb).is_some());
    let Ok(verb) = verbs.exactly_one() else {
        let error = written.error("a step does exactly one thing");
        return Err(
            error.help(format_args!("begin each with `- ` and one of {}", VERBS.join(", ")))
        );
    };
    let body = written.get(verb);
    let (action, subject) = action(verb, &body, folder)?;
    let at = given(written.get("at")).map(|at| duration(&at)).transpose()?;
    Ok(Step { at, action, body, title: shorten(format!("{verb} {subject}"), 120) })
}

/// With what it is about, in a few words.
fn action(verb: &str, body: &Document, folder: &Path) -> Result<(Action, String)> {
    let on_nodes = |action, keys| {
        only_keys(body, keys)?;
        let (choice, subject) = nodes(body)?;
        Ok((Action::OnNodes(action, choice), subject))
    };
    match verb {
        "drain" => on_nodes(NodeAction::Drain, NODE_KEYS),
        "cordon" => on_nodes(NodeAction::Cordon, NODE_KEYS),
        "uncordon" => on_nodes(NodeAction::Uncordon, NODE_KEYS),
        "fail" => on_nodes(NodeAction::Fail, NODE_KEYS),
        "recover" => on_nodes(NodeAction::Recover, NODE_KEYS),
        "remove" => on_nodes(NodeAction::Remove, NODE_KEYS),
        "taint" => {
            const KEYS: &[&str] =
                &["nodes", "selector", "taints", "taint", "key", "value", "effect"];
            only_keys(body, KEYS)?;
            on_nodes(NodeAction::Taint(taints(body)?), KEYS)
        }
        "evict" => {
            only_keys(body, &["pods"])?;
            let names = names(&body.get("pods"), "pods, each as namespace/name")?;
            let pods = names.iter().map(|name| object_name("Pod".into(), name)).collect();
            Ok((Action::Evict(pods), names.join(", ")))
        }
        "add" => {
            only_keys(body, &["like", "count"])?;
            let like = name(&body.get("like"), "the name of a node")?;
            let number =
                given(body.get("count")).map_or(Ok(1), |it| number(&it, MOST_ADDED_NODES))?;
            let subject = format!("{} like {like}", count(number, "node"));
            Ok((Action::Add { like, count: number }, subject))
        }
        "scale" => {
            only_keys(body, &["workload", "replicas"])?;
            let workload = reference(&body.get("workload"))?;
            let replicas = number(&body.get("replicas"), MOST_PODS)?;
            let subject = format!("{workload} to {replicas}");
            Ok((Action::Scale { workload, replicas }, subject))
        }
        "restart" => {
            only_keys(body, &["workload"])?;
            let workload = reference(&body.get("workload"))?;
            Ok((Action::Restart(workload.clone()), workload.to_string()))
        }
        "apply" => {
            let objects = objects(body, folder)?;
            let names: Vec<_> = objects.iter().map(manifest_name).try_collect()?;
            objects.iter().try_for_each(check_size)?;
            Ok((Action::Apply(objects), names.iter().join(", ")))
        }
        "delete" => {
            let name = |it: &Document| {
                if it.value().is_string() { reference(it) } else { manifest_name(it) }
            };
            let names: Vec<_> = objects(body, folder)?.iter().map(name).try_collect()?;
            Ok((Action::Delete(names.clone()), names.iter().join(", ")))
        }
        _ => {
            only_keys(body, &["for"])?;
            let time = duration(&body.get("for"))?;
            Ok((Action::Wait(time), super::written(time)))
        }
    }
}

fn given(value: Document) -> Option<Document> {
    Some(value).filter(|it| !it.value().is_null())
}

fn list(value: &Document, of: &str) -> Result<Vec<Document>> {
    let elements = value.elements().collect_vec();
    match elements.is_empty() {
        true => Err(value.error(format_args!("expected a list of one or more {of}"))),
        false => Ok(elements),
    }
}

fn name(value: &Document, what: &str) -> Result<String> {
    match value.value() {
        Value::String(name) if !name.is_empty() => Ok(name.clone()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(value.error(format_args!("expected {what}"))),
    }
}

fn names(value: &Document, of: &str) -> Result<Vec<String>> {
    list(value, of)?.iter().map(|it| name(it, "a name")).collect()
}

fn number(value: &Document, most: usize) -> Result<usize> {
    let number =
        value.value().as_u64().and_then(|it| usize::try_from(it).ok()).filter(|it| *it <= most);
    number.ok_or_else(|| {
        value.error(format_args!("expected a whole number from 0 to {}", thousands(most)))
    })
}

fn duration(value: &Document) -> Result<Duration> {
    let time = match value.value() {
        Value::String(text) => humantime::parse_duration(text).ok(),
        other => other.as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
    };
    time.ok_or_else(|| value.error("expected a time such as 90s or 1h30m, or a number of seconds"))
}

fn nodes(body: &Document) -> Result<(NodeChoice, String)> {
    match (given(body.get("nodes")), given(body.get("selector"))) {
        (Some(nodes), None) => {
            let names = names(&nodes, "names of nodes")?;
            Ok((NodeChoice::Named(names.clone()), names.join(", ")))
        }
        (None, Some(selector)) => {
            let text = match selector.value() {
                Value::Object(map) if map.values().all(Value::is_string) => {
                    map.iter().map(|(key, value)| format!("{key}={}", text(value))).join(",")
                }
                Value::Object(_) => selector.value().to_string(),
                _ => name(&selector, "a label selector, such as zone=a")?,
            };
            let parsed = text.parse().map_err(|why| selector.error(why))?;
            Ok((NodeChoice::Matching(parsed), text))
        }
        _ => Err(body.error("expected either `nodes` or `selector`")),
    }
}

fn taints(body: &Document) -> Result<Vec<TaintChange>> {
    let written = match [body.get("taints"), body.get("taint"), body.get("key")].map(given) {
        [Some(several), None, None] => list(&several, "taints")?,
        [None, Some(one), None] => vec![one],
        [None, None, Some(_)] => return Ok(vec![taint_from_keys(body)?]),
        _ => return Err(body.error("expected one of `taints`, `taint` and `key`")),
    };
    let read = |it: &Document| {
        let Some(text) = it.value().as_str() else {
            return only_keys(it, &["key", "value", "effect"]).and_then(|()| taint_from_keys(it));
        };
        let whole = text.trim_end_matches('-');
        let (pair, effect) = whole.split_once(':').unwrap_or((whole, ""));
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let taint = taint(it, key, value, effect)?;
        if whole == text { addition(it, taint) } else { Ok(TaintChange::Remove(taint)) }
    };
    written.iter().map(read).collect()
}

fn taint_from_keys(map: &Document) -> Result<TaintChange> {
    let value =
        given(map.get("value")).filter(|it| it.value() != "").map(|it| name(&it, "text in quotes"));
    let [key, effect] = ["key", "effect"].map(|key| text(&map.value()[key]));
    addition(map, taint(map, key, &value.transpose()?.unwrap_or_default(), effect)?)
}

const TAINT_FORM: &str = "write key=value:Effect, with NoSchedule, PreferNoSchedule or NoExecute";

fn taint(place: &Document, key: &str, value: &str, effect: &str) -> Result<Taint> {
    match serde_json::from_value(effect.into()) {
        Ok(effect) if is_label_key(key) => {
            Ok(Taint { key: key.into(), value: value.into(), effect })
        }
        _ => Err(place.error("this is no taint").help(TAINT_FORM)),
    }
}

fn addition(place: &Document, taint: Taint) -> Result<TaintChange> {
    match taint.effect {
        Effect::Unnamed => Err(place.error("the taint has no effect").help(TAINT_FORM)),
        _ => Ok(TaintChange::Add(taint)),
    }
}

fn object_name(kind: Kind, key: &str) -> ObjectName {
    let (namespace, name) = key.split_once('/').unwrap_or(("", key));
    ObjectName { kind, namespace: namespace.into(), name: name.into() }
}

fn reference(value: &Document) -> Result<ObjectName> {
    let (kind, key) = text(value.value()).split_whitespace().collect_tuple().ok_or_else(|| {
        value.error("expected `Kind namespace/name`").help("for example, Deployment shop/web")
    })?;
    Ok(object_name(kind.into(), key))
}

fn manifest_name(object: &Document) -> Result<ObjectName> {
    let kind = name(&object.get("kind"), "an object with a kind")?;
    Ok(ObjectName {
        kind: Kind::new(text(&object.value()["apiVersion"]), &kind),
        namespace: text(&object.value()["metadata"]["namespace"]).into(),
        name: name(&object.get("metadata").get("name"), "the object's name")?,
    })
}

fn check_size(object: &Document) -> Result<()> {
    if ControllerKind::of(&manifest_name(object)?.kind) == ControllerKind::Unknown {
        return Ok(());
    }
    let sizes = ["replicas", "parallelism"]
        .into_iter()
        .filter_map(|key| given(object.get("spec").get(key)));
    sizes.into_iter().try_for_each(|size| number(&size, MOST_PODS).map(drop))
}

fn objects(body: &Document, folder: &Path) -> Result<Vec<Document>> {
    only_keys(body, &["objects", "files"])?;
    let mut objects = Vec::new();
    for written in given(body.get("objects")).map_or(Ok(Vec::new()), |it| list(&it, "objects"))? {
        written.flatten_into(&mut objects);
    }
    for file in given(body.get("files")).map_or(Ok(Vec::new()), |it| list(&it, "files"))? {
        let path = folder.join(name(&file, "the path of a file")?);
        if !path.exists() {
            let error = file.error(format_args!("there is no file {}", path.display()));
            return Err(error.help("a path starts from the scenario's folder"));
        }
        objects.extend(Document::read_objects(&Source::path(path))?);
    }
    if objects.is_empty() {
        Err(body.error("expected `objects` or `files`, with an object"))
    } else {
        Ok(objects)
    }
}
