//! Takes out of an object what often holds a password and never bears on placement.

use serde_json::{Map, Value};

/// Annotations in which tools other than kubectl keep a copy of the whole object.
const COPIES: [&str; 3] =
    ["kapp.k14s.io/original", "kapp.k14s.io/original-diff", "objectset.rio.cattle.io/applied"];

/// Goes by the shape of a field and not by its path, so that it also finds pod templates, probes
/// and hooks, in custom resources too. A label that is named `command` is a string, and stays.
pub(super) fn scrub(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(scrub),
        Value::Object(fields) => {
            fields.retain(|key, value| {
                !(value.is_array() && matches!(key.as_str(), "command" | "args" | "managedFields"))
            });
            for (key, value) in fields {
                match (key.as_str(), &mut *value) {
                    ("env" | "httpHeaders", Value::Array(entries)) => {
                        entries.iter_mut().filter_map(Value::as_object_mut).for_each(drop_value);
                    }
                    ("annotations", Value::Object(annotations)) => annotations.retain(|key, _| {
                        !key.contains("last-applied") && !COPIES.contains(&&**key)
                    }),
                    // This is the end of the container's log, or whatever it chose to write.
                    ("terminated", Value::Object(state)) => drop(state.remove("message")),
                    _ => scrub(value),
                }
            }
        }
        _ => {}
    }
}

fn drop_value(entry: &mut Map<String, Value>) {
    entry.remove("value");
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_place_for_a_password_is_emptied_and_the_rest_stays() {
        let object = |secret: bool| {
            let mut container = json!({
                "env": [{"name": "A"}, {"name": "B", "valueFrom": {"secretKeyRef": {"key": "k"}}}],
                "livenessProbe": {"exec": {}},
                "readinessProbe": {"httpGet": {"httpHeaders": [{"name": "Authorization"}]}},
                "lifecycle": {"preStop": {"exec": {}}},
            });
            let mut metadata =
                json!({"labels": {"command": "x", "env": "prod"}, "annotations": {"a": "b"}});
            let mut state = json!({"terminated": {"exitCode": 1}});
            if secret {
                container["command"] = json!(["secret"]);
                container["args"] = json!(["secret"]);
                container["env"][0]["value"] = json!("secret");
                container["livenessProbe"]["exec"]["command"] = json!(["secret"]);
                container["readinessProbe"]["httpGet"]["httpHeaders"][0]["value"] = json!("secret");
                container["lifecycle"]["preStop"]["exec"]["command"] = json!(["secret"]);
                metadata["managedFields"] = json!([{}]);
                metadata["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
                    json!("secret");
                metadata["annotations"]["kapp.k14s.io/original"] = json!("secret");
                state["terminated"]["message"] = json!("secret");
            }
            let spec = json!({"initContainers": [container], "tolerations": [{"value": "v"}]});
            json!({
                "metadata": metadata,
                "spec": {"jobTemplate": {"spec": {"template": {"metadata": metadata, "spec": spec}}}},
                "status": {"containerStatuses": [{"lastState": state}]},
            })
        };
        let mut scrubbed = object(true);
        scrub(&mut scrubbed);
        assert_eq!(scrubbed, object(false));
    }
}
