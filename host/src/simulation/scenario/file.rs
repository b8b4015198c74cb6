//! Reads a scenario's file.

use std::path::Path;

use itertools::Itertools;

use super::{Action, AfterDrain, DrainOptions, NodeAction, NodeChoice, OnBlocked, Step};
use crate::admission::json::text;
use crate::admission::keys;
use crate::cluster::{Effect, Kind, Taint, is_label_key};
use crate::input::{Document, Source};
use crate::scheduler::MOST_PODS;
use crate::simulation::api::{ObjectName, TaintChange};
use crate::simulation::controllers::ControllerKind;
use crate::simulation::fields::{
    Result, duration, given, list, name, names, number, only_keys, read_file, selector,
};
use crate::text::{count, shorten, some_of};

const MOST_STEPS: usize = 100_000;
const MOST_ADDED_NODES: usize = 10_000;
const NODE_KEYS: &[&str] = &["nodes", "selector"];
const VERBS: [&str; 15] = [
    "evict", "drain", "cordon", "uncordon", "taint", "fail", "recover", "remove", "add", "scale",
    "restart", "patch", "apply", "delete", "wait",
];

pub(super) fn read(source: &Source, folder: &Path) -> Result<Vec<Step>> {
    let file = read_file(source, "Scenario", &["steps"])?;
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
        "drain" => {
            const KEYS: &[&str] =
                &["nodes", "selector", "parallel", "surge", "then", "startup", "onBlocked"];
            only_keys(body, KEYS)?;
            on_nodes(NodeAction::Drain(drain_options(body)?), KEYS)
        }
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
        "patch" => {
            only_keys(body, &["workload", "spec"])?;
            let (workload, spec) = (reference(&body.get("workload"))?, body.get("spec"));
            if !spec.value().is_object() {
                return Err(spec.error("expected a part of a pod's spec"));
            }
            keys::unknown_in_spec(&spec).into_iter().next().map_or(Ok(()), Err)?;
            Ok((Action::Patch(workload.clone(), spec.value().clone()), workload.to_string()))
        }
        "apply" => {
            let objects = objects(body, folder)?;
            let names: Vec<ObjectName> = objects.iter().map(manifest_name).try_collect()?;
            let workloads = objects
                .iter()
                .zip(&names)
                .filter(|(_, it)| ControllerKind::of(&it.kind) != ControllerKind::Unknown);
            workloads.map(|(object, _)| object.get("spec")).try_for_each(check_size)?;
            let objects = objects.into_iter().map(|it| (it.clone(), it.without_nulls()));
            Ok((Action::Apply(objects.collect()), names.iter().join(", ")))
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

fn nodes(body: &Document) -> Result<(NodeChoice, String)> {
    match (given(body.get("nodes")), given(body.get("selector"))) {
        (Some(nodes), None) => {
            let names = names(&nodes, "names of nodes")?;
            Ok((NodeChoice::Named(names.clone()), some_of(names.iter().map(String::as_str))))
        }
        (None, Some(written)) => {
            selector(&written).map(|(parsed, text)| (NodeChoice::Matching(parsed), text))
        }
        _ => Err(body.error("expected either `nodes` or `selector`")),
    }
}

fn drain_options(body: &Document) -> Result<DrainOptions> {
    let count = |key| given(body.get(key)).map(|it| number(&it, MOST_ADDED_NODES)).transpose();
    let (parallel, surge) = (count("parallel")?.unwrap_or(1), count("surge")?.unwrap_or(0));
    if parallel == 0 {
        return Err(body.get("parallel").error("expected 1 or more"));
    }
    let then = match body.get("then").decode::<Option<AfterDrain>>()?.value {
        None if surge == 0 => AfterDrain::Nothing,
        None | Some(AfterDrain::Remove) => AfterDrain::Remove,
        Some(then) if surge == 0 => then,
        Some(_) => {
            return Err(body.get("then").error("a surge removes each node that it replaces"));
        }
    };
    let startup = given(body.get("startup")).map(|it| duration(&it)).transpose()?;
    let on_blocked = body.get("onBlocked").decode::<Option<OnBlocked>>()?.value;
    let (startup, on_blocked) = (startup.unwrap_or_default(), on_blocked.unwrap_or_default());
    Ok(DrainOptions { parallel, surge, then, startup, on_blocked })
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
    let (kind, key) = text(value.value()).trim().split_once(' ').ok_or_else(|| {
        value.error("expected `Kind namespace/name`").help("for example, Deployment shop/web")
    })?;
    Ok(object_name(kind.into(), key.trim_start()))
}

fn manifest_name(object: &Document) -> Result<ObjectName> {
    let kind = name(&object.get("kind"), "an object with a kind")?;
    Ok(ObjectName {
        kind: Kind::new(text(&object.value()["apiVersion"]), &kind),
        namespace: text(&object.value()["metadata"]["namespace"]).into(),
        name: name(&object.get("metadata").get("name"), "the object's name")?,
    })
}

/// For the spec of a workload.
pub(crate) fn check_size(spec: Document) -> Result<()> {
    let sizes = ["replicas", "parallelism"].into_iter().filter_map(|key| given(spec.get(key)));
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
