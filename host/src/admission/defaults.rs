//! The defaults that a pod gets before a scheduler sees it.

use serde_json::{Value, json};

use super::json::{each_mut, fill, push_new, text};
use super::{Admission, Refusal};
use crate::cluster::Cluster;
use crate::input::Fault;

const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

impl Admission {
    /// Defaults the `spec` of a pod that has these labels.
    pub(super) fn fill_defaults(
        &self,
        spec: &mut Value,
        labels: &Value,
        namespace: &str,
        cluster: &Cluster,
    ) -> Result<(), Refusal> {
        if text(&spec["schedulerName"]).is_empty() {
            spec["schedulerName"] = "default-scheduler".into();
        }
        let on_host_network = spec["hostNetwork"] == true;
        for list in CONTAINER_LISTS {
            for container in each_mut(spec, list) {
                let limits = container["resources"]["limits"].clone();
                fill(container, &["resources", "requests"], &limits);
                each_mut(container, "ports").for_each(|port| default_port(port, on_host_network));
            }
        }
        // Until 1.37 this comes before a LimitRange has had its say.
        if cluster.kubernetes_version().minor() < 37 {
            default_pod_requests(spec);
        }
        for range in self.limit_ranges.get(namespace).into_iter().flatten() {
            for list in CONTAINER_LISTS {
                each_mut(spec, list).for_each(|container| range.fill_defaults(container));
            }
        }
        default_pod_requests(spec);
        resolve_priority(spec, &self.priority_classes, cluster)
            .map_err(|fault| Refusal::NoPriorityClass(fault.within("spec")))?;
        if let Some(classes) = &self.runtime_classes {
            apply_runtime_class(spec, classes).map_err(Refusal::Forbidden)?;
        }
        tolerate_node_trouble(spec);
        merge_label_keys(spec, labels);
        Ok(())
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

fn resolve_priority(spec: &mut Value, classes: &[Value], cluster: &Cluster) -> Result<(), Fault> {
    let name = text(&spec["priorityClassName"]).to_owned();
    let class = if name.is_empty() {
        classes
            .iter()
            .filter(|class| class["globalDefault"] == true)
            .min_by_key(|class| class["value"].as_i64())
    } else {
        classes.iter().find(|class| class["metadata"]["name"] == *name)
    };
    let built_in =
        cluster.priority_of_class(&name).ok().filter(|_| !name.is_empty()).map(i64::from);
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
        if let Some(class) = class {
            spec["priorityClassName"] = class["metadata"]["name"].clone();
        }
    }
    let policy = class
        .and_then(|class| class["preemptionPolicy"].as_str())
        .unwrap_or("PreemptLowerPriority");
    fill(spec, &[], &json!({"preemptionPolicy": policy}));
    Ok(())
}

fn apply_runtime_class(spec: &mut Value, classes: &[Value]) -> Result<(), String> {
    let Some(name) = spec["runtimeClassName"].as_str() else { return Ok(()) };
    let class = classes.iter().find(|class| class["metadata"]["name"] == name);
    let class = class.ok_or_else(|| format!("there is no RuntimeClass named \"{name}\""))?;
    fill(spec, &["overhead"], &class["overhead"]["podFixed"]);
    fill(spec, &["nodeSelector"], &class["scheduling"]["nodeSelector"]);
    for toleration in class["scheduling"]["tolerations"].as_array().into_iter().flatten() {
        push_new(spec, "tolerations", toleration.clone());
    }
    Ok(())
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
