//! Keeps of an object what placement and the controllers read, and drops free text.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Map, Value};

use super::fields::{Field, Schema, each_object, is_plain, sounds_secret};
use crate::admission::json::text;

/// Annotations in which tools other than kubectl keep a copy of the whole object.
const COPIES: [&str; 3] =
    ["kapp.k14s.io/original", "kapp.k14s.io/original-diff", "objectset.rio.cattle.io/applied"];

#[derive(Default)]
pub(in crate::live) struct Scrubber {
    /// Names of fields and keys of annotations. One that ends in `*` is a prefix.
    keep: Vec<String>,
    pub dropped: Dropped,
}

#[derive(Default, Serialize)]
pub(in crate::live) struct Dropped {
    pub fields: BTreeSet<String>,
    /// These keep their keys, since some count by being there.
    pub annotations: BTreeSet<String>,
}

fn note(names: &mut BTreeSet<String>, name: &str) {
    if !names.contains(name) {
        names.insert(name.to_owned());
    }
}

impl Scrubber {
    pub fn keeping(keep: Vec<String>) -> Self {
        Self { keep, dropped: Dropped::default() }
    }

    pub fn scrub(&mut self, object: &mut Value) {
        self.structure(Schema::of(object), "", object);
    }

    fn keeps(&self, name: &str) -> bool {
        self.keep
            .iter()
            .any(|it| it.strip_suffix('*').map_or(it == name, |start| name.starts_with(start)))
    }

    fn structure(&mut self, schema: Schema, parent: &str, value: &mut Value) {
        each_object(value, &mut |fields| {
            fields.retain(|key, value| {
                match schema.field(parent, key, value) {
                    _ if self.keeps(key) => {}
                    Field::Structure(schema) => self.structure(schema, key, value),
                    Field::Annotations => each_object(value, &mut |it| self.annotations(it)),
                    Field::Fixed | Field::Name | Field::Key | Field::Labels => {}
                    Field::Free => {
                        note(&mut self.dropped.fields, key);
                        return false;
                    }
                }
                true
            });
        });
    }

    fn annotations(&mut self, annotations: &mut Map<String, Value>) {
        annotations.retain(|key, value| {
            let is_harmless = value == "true" || value == "false" || value == "";
            let is_plain = value.is_string() && is_plain(text(value)) && !sounds_secret(key);
            if is_harmless || is_plain || self.keeps(key) {
                return true;
            }
            // Nothing counts on a copy's being there, and nearly every object has one.
            let is_copy = key.contains("last-applied") || COPIES.contains(&key.as_str());
            if !is_copy {
                note(&mut self.dropped.annotations, key);
            }
            *value = "".into();
            !is_copy
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn scrubbed(mut object: Value, keep: &[&str]) -> Value {
        Scrubber::keeping(keep.iter().map(|it| it.to_string()).collect()).scrub(&mut object);
        object
    }

    #[test]
    fn every_place_for_a_password_is_emptied_and_the_rest_stays() {
        let object = |kind: &str, secret: bool| {
            let mut container = json!({
                "env": [{"name": "A"}, {"name": "B", "valueFrom": {"configMapKeyRef": {"key": "k"}}}],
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
                    json!("{secret}");
                metadata["annotations"]["kapp.k14s.io/original"] = json!("{secret}");
                state["terminated"]["message"] = json!("the secret");
            }
            let spec = json!({"initContainers": [container], "tolerations": [{"value": "v"}]});
            json!({
                "kind": kind,
                "metadata": metadata,
                "spec": {"jobTemplate": {"spec": {"template": {"metadata": metadata, "spec": spec}}}},
                "status": {"containerStatuses": [{"lastState": state}]},
            })
        };
        for kind in ["CronJob", "Widget"] {
            assert_eq!(scrubbed(object(kind, true), &[]), object(kind, false));
        }
    }

    #[test]
    fn a_field_that_is_not_known_goes_unless_it_is_asked_for() {
        let spec = json!({"novel": "x", "csi": {"driver": "d", "volumeAttributes": {"name": "x"}}});
        let volume = json!({"kind": "PersistentVolume", "spec": spec});
        assert_eq!(scrubbed(volume.clone(), &[])["spec"], json!({"csi": {"driver": "d"}}));
        assert_eq!(scrubbed(volume.clone(), &["novel", "volume*"]), volume);
    }

    #[test]
    fn only_short_and_plain_text_stays_in_annotations_and_custom_resources() {
        let kept =
            json!({"tier": "gold", "gpus": "0-1", "at": "2027-01-15T08:00:00Z", "auth": "true"});
        let dropped = json!({
            "db-password": "hunter2", "apiKey": "x", "url": "https://a:b@example.com", "note": "it is x",
            "pair": "user:word", "id": "0123456789abcdef0123456789abcdef",
        });
        let annotated = |map: &Value| json!({"kind": "Pod", "metadata": {"annotations": map}});
        assert_eq!(scrubbed(annotated(&kept), &[]), annotated(&kept));
        let emptied = dropped.as_object().unwrap().keys().map(|key| (key.as_str(), ""));
        assert_eq!(scrubbed(annotated(&dropped), &[]), annotated(&emptied.collect()));

        let spec =
            json!({"minMember": 3, "min": {"cpu": "500m"}, "tier": "gold", "inner": dropped});
        let widget = scrubbed(json!({"kind": "Widget", "spec": spec}), &[]);
        let left = json!({"minMember": 3, "min": {"cpu": "500m"}, "tier": "gold", "inner": {}});
        assert_eq!(widget["spec"], left);
    }
}
