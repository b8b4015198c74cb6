//! What the API server does to a pod before a scheduler sees it. Doing it twice changes nothing.

use serde_json::{Value, json};

use super::Surroundings;
use super::json::{each_mut, fill, namespace_of, push_new, text};
use crate::scheduler::config::{DEFAULT_SCHEDULER, Fault};

const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

/// Defaults the `spec` of a pod that has these labels.
pub(super) fn admit(
    spec: &mut Value,
    labels: &Value,
    namespace: &str,
    around: &Surroundings<'_>,
) -> Result<(), Fault> {
    if spec["containers"].as_array().is_none_or(Vec::is_empty) {
        return Err(Fault::new("containers", "a pod needs at least one container"));
    }
    if text(&spec["schedulerName"]).is_empty() {
        spec["schedulerName"] = DEFAULT_SCHEDULER.into();
    }
    let limit_ranges = around.limit_ranges.iter().filter(|range| namespace_of(range) == namespace);
    let on_host_network = spec["hostNetwork"] == true;
    for list in CONTAINER_LISTS {
        for container in each_mut(spec, list) {
            let limits = container["resources"]["limits"].clone();
            fill(container, &["resources", "requests"], &limits);
            each_mut(container, "ports").for_each(|port| default_port(port, on_host_network));
        }
    }
    // This is a default, and so comes before a LimitRange has had its say.
    default_pod_requests(spec);
    for list in CONTAINER_LISTS {
        each_mut(spec, list).for_each(|container| apply_limits(container, limit_ranges.clone()));
    }
    resolve_priority(spec, around)?;
    apply_runtime_class(spec, around);
    tolerate_node_trouble(spec);
    merge_label_keys(spec, labels);
    Ok(())
}

fn apply_limits<'a>(container: &mut Value, limit_ranges: impl Iterator<Item = &'a Value>) {
    let items = limit_ranges.filter_map(|range| range["spec"]["limits"].as_array()).flatten();
    for item in items.filter(|item| item["type"] == "Container") {
        for source in ["default", "max"] {
            fill(container, &["resources", "limits"], &item[source]);
        }
        for source in ["defaultRequest", "default", "max", "min"] {
            fill(container, &["resources", "requests"], &item[source]);
        }
    }
}

fn default_port(port: &mut Value, on_host_network: bool) {
    fill(port, &[], &json!({"protocol": "TCP"}));
    if on_host_network && port.is_object() && port["hostPort"].as_i64().unwrap_or_default() == 0 {
        port["hostPort"] = port["containerPort"].clone();
    }
}

/// A pod-level limit is the request too, for huge pages and for what no container asks for.
fn default_pod_requests(spec: &mut Value) {
    let Value::Object(mut limits) = spec["resources"]["limits"].clone() else { return };
    let containers = CONTAINER_LISTS.into_iter().filter_map(|list| spec[list].as_array()).flatten();
    for container in containers {
        let requests = &container["resources"]["requests"];
        limits.retain(|name, _| name.starts_with("hugepages-") || requests[name].is_null());
    }
    fill(spec, &["resources", "requests"], &limits.into());
}

fn resolve_priority(spec: &mut Value, around: &Surroundings<'_>) -> Result<(), Fault> {
    let name = text(&spec["priorityClassName"]).to_owned();
    let classes = &around.priority_classes;
    let class = if name.is_empty() {
        classes
            .iter()
            .filter(|class| class["globalDefault"] == true)
            .min_by_key(|class| class["value"].as_i64())
    } else {
        classes.iter().find(|class| class["metadata"]["name"] == *name)
    };
    let built_in =
        around.cluster.priority_of_class(&name).ok().filter(|_| !name.is_empty()).map(i64::from);
    if spec["priority"].is_null() {
        let value = class.and_then(|class| class["value"].as_i64()).or(built_in);
        if value.is_none() && !name.is_empty() {
            let fault = Fault::new(
                "priorityClassName",
                format_args!("there is no PriorityClass named \"{name}\""),
            );
            let known = classes.iter().map(|class| text(&class["metadata"]["name"]));
            return Err(match crate::text::nearest(&name, known) {
                Some(near) => fault.help(format_args!("did you mean {near}?")),
                None => {
                    fault.help("add the class to the dump or to this file, or set spec.priority")
                }
            });
        }
        spec["priority"] = value.unwrap_or_default().into();
    }
    let policy = class
        .and_then(|class| class["preemptionPolicy"].as_str())
        .unwrap_or("PreemptLowerPriority");
    fill(spec, &[], &json!({"preemptionPolicy": policy}));
    Ok(())
}

fn apply_runtime_class(spec: &mut Value, around: &Surroundings<'_>) {
    let Some(name) = spec["runtimeClassName"].as_str() else { return };
    let classes = &around.runtime_classes;
    let Some(class) = classes.iter().find(|class| class["metadata"]["name"] == name) else {
        return;
    };
    fill(spec, &["overhead"], &class["overhead"]["podFixed"]);
    fill(spec, &["nodeSelector"], &class["scheduling"]["nodeSelector"]);
    for toleration in class["scheduling"]["tolerations"].as_array().into_iter().flatten() {
        push_new(spec, "tolerations", toleration.clone());
    }
}

fn tolerate_node_trouble(spec: &mut Value) {
    for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        let covers = |toleration: &Value| {
            ["", key].contains(&text(&toleration["key"]))
                && ["", "NoExecute"].contains(&text(&toleration["effect"]))
        };
        if !spec["tolerations"].as_array().into_iter().flatten().any(covers) {
            let toleration = json!({
                "key": key,
                "operator": "Exists",
                "effect": "NoExecute",
                "tolerationSeconds": 300,
            });
            push_new(spec, "tolerations", toleration);
        }
    }
}

fn merge_label_keys(spec: &mut Value, labels: &Value) {
    each_mut(spec, "topologySpreadConstraints")
        .for_each(|constraint| merge_into_selector(constraint, labels));
    for side in ["/affinity/podAffinity", "/affinity/podAntiAffinity"] {
        let Some(terms) = spec.pointer_mut(side) else { continue };
        let required = each_mut(terms, "requiredDuringSchedulingIgnoredDuringExecution");
        required.for_each(|term| merge_into_selector(term, labels));
        let preferred = each_mut(terms, "preferredDuringSchedulingIgnoredDuringExecution");
        preferred
            .filter_map(|term| term.get_mut("podAffinityTerm"))
            .for_each(|term| merge_into_selector(term, labels));
    }
}

fn merge_into_selector(term: &mut Value, labels: &Value) {
    if !term["labelSelector"].is_object() {
        return;
    }
    for (list, operator) in [("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")] {
        for key in term[list].as_array().cloned().unwrap_or_default() {
            if let Some(value) = labels[text(&key)].as_str() {
                let requirement = json!({"key": key, "operator": operator, "values": [value]});
                push_new(&mut term["labelSelector"], "matchExpressions", requirement);
            }
        }
    }
}
