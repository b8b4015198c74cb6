//! What each field of an object holds, as far as sharing it goes.
//!
//! This goes by a field's name and not by its path, so that it holds in pod templates too. In
//! Kubernetes' own kinds, text that is not listed here is free text.

use serde_json::{Map, Value};

use crate::admission::json::text;
use crate::cluster::{Kind, Quantity, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    /// Numbers, times, amounts and Kubernetes' own words.
    Fixed,
    /// What somebody named.
    Name,
    /// The key of a label or a taint.
    Key,
    Labels,
    Annotations,
    /// One or more objects with fields of their own.
    Structure(Schema),
    /// No placement depends on it, and it may hold anything.
    Free,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Schema {
    Known,
    /// A plugin may read any field, so short and plain text stays.
    Unknown,
}

const FIXED: &[&str] = &[
    "action",
    "apiGroup",
    "apiVersion",
    "bindingConditions",
    "bindingFailureConditions",
    "capacity",
    "distinctAttribute",
    "driver",
    "attacher",
    "effect",
    "expression",
    "extendedResourceName",
    "kind",
    "kubeletVersion",
    "matchAttribute",
    "maxSurge",
    "maxUnavailable",
    "maximumVolumeSize",
    "medium",
    "minAvailable",
    "operator",
    "phase",
    "protocol",
    "provisioner",
    "qosClass",
    "reason",
    "resize",
    "resource",
    "resourceVersion",
    "scopeName",
    "scopes",
    "shareID",
    "sizeLimit",
    "status",
    "timeAdded",
    "timestamp",
    "type",
    "uid",
    "whenDeleted",
    "whenScaled",
    "whenUnsatisfiable",
    "window",
    "declaredFeatures",
];
const FIXED_ENDINGS: [&str; 6] = ["Policy", "Mode", "Modes", "Time", "Timestamp", "At"];
const NAMES: &[&str] = &[
    "counterSet",
    "currentRevision",
    "device",
    "diskURI",
    "image",
    "iqn",
    "managedBy",
    "monitors",
    "name",
    "names",
    "namespace",
    "namespaces",
    "pool",
    "reference",
    "request",
    "requests",
    "updateRevision",
    "values",
    "volumeHandle",
    "volumeID",
];
const KEYS: [&str; 7] = [
    "key",
    "topologyKey",
    "topologyKeys",
    "matchLabelKeys",
    "mismatchLabelKeys",
    "finalizers",
    "conditionType",
];
const LABELS: [&str; 4] = ["labels", "matchLabels", "nodeSelector", "selector"];
/// Maps from resources to amounts, and what selectors read of a device.
const AMOUNTS: &[&str] = &[
    "allocatable",
    "allocatedResources",
    "attributes",
    "capacity",
    "consumedCapacity",
    "counters",
    "default",
    "defaultRequest",
    "hard",
    "limits",
    "max",
    "maxLimitRequestRatio",
    "min",
    "overhead",
    "podFixed",
    "requests",
    "usage",
    "used",
];
/// Maps whose keys a user chooses, which could pass for those above.
const OPAQUE: [&str; 5] = ["managedFields", "opaque", "options", "parameters", "volumeAttributes"];
const SIGNS_OF_SECRETS: [&str; 7] =
    ["pass", "pwd", "secret", "token", "credential", "auth", "cert"];
const LONGEST_PLAIN: usize = 253;
/// More letters and digits in a row are rather a token than a word.
const LONGEST_WORD: usize = 19;

impl Schema {
    pub fn of(object: &Value) -> Self {
        let kind = Kind::new(text(&object["apiVersion"]), text(&object["kind"]));
        let is_known = kind.is_built_in() && !kind.is_custom() && kind.name() != "ConfigMap";
        if is_known { Self::Known } else { Self::Unknown }
    }

    /// `parent` is the name of the field around it.
    pub fn field(self, parent: &str, key: &str, value: &Value) -> Field {
        let known = known_field(parent, key, value);
        match (self, known) {
            (Self::Known, _) | (_, Field::Labels | Field::Annotations) => known,
            _ if parent.is_empty() && ["metadata", "apiVersion", "kind"].contains(&key) => known,
            _ if ["command", "args", "managedFields"].contains(&key) => Field::Free,
            _ if key == "value" && ["env", "httpHeaders"].contains(&parent) => Field::Free,
            _ if key == "image" && value.is_string() => Field::Name,
            _ if sounds_secret(key) => Field::Free,
            _ if leaves(value).all(Value::is_object) => Field::Structure(self),
            _ if leaves(value).any(|it| it.is_object() || !is_plain(text(it))) => Field::Free,
            _ if leaves(value).filter_map(Value::as_str).all(is_figure) => Field::Fixed,
            (_, Field::Fixed | Field::Key) => known,
            _ => Field::Name,
        }
    }
}

/// The value, or the items of a list at any depth.
fn leaves(value: &Value) -> Box<dyn Iterator<Item = &Value> + '_> {
    match value {
        Value::Array(items) => Box::new(items.iter().flat_map(leaves)),
        _ => Box::new(std::iter::once(value)),
    }
}

fn known_field(parent: &str, key: &str, value: &Value) -> Field {
    let is_flat = |map: &Map<String, Value>| map.values().all(Value::is_string);
    match value {
        _ if OPAQUE.contains(&key) || (parent, key) == ("devices", "data") => Field::Free,
        Value::Object(_) if key == "annotations" => Field::Annotations,
        Value::Object(map) if LABELS.contains(&key) && is_flat(map) => Field::Labels,
        Value::Object(_) if AMOUNTS.contains(&key) => Field::Fixed,
        _ if !leaves(value).any(Value::is_string) => Field::Structure(Schema::Known),
        _ if matches!((parent, key), ("drivers", "name") | ("ports", "hostIP")) => Field::Fixed,
        _ if key == "value" && ["taint", "taints", "tolerations"].contains(&parent) => Field::Name,
        _ if FIXED.contains(&key) || FIXED_ENDINGS.iter().any(|end| key.ends_with(end)) => {
            Field::Fixed
        }
        _ if KEYS.contains(&key) => Field::Key,
        _ if NAMES.contains(&key) || key.ends_with("Name") => Field::Name,
        _ => Field::Free,
    }
}

/// Calls for each object in a structure.
pub(super) fn each_object(value: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_object(item, visit)),
        Value::Object(fields) => visit(fields),
        _ => {}
    }
}

pub(super) fn sounds_secret(key: &str) -> bool {
    let name = key.to_lowercase();
    SIGNS_OF_SECRETS.iter().any(|sign| name.contains(sign))
        || name.ends_with("key") && !KEYS.contains(&key)
}

/// Whether it is a few words or numbers, and no sentence, command, address or token.
pub(super) fn is_plain(text: &str) -> bool {
    let is_word = |it: &str| it.len() <= LONGEST_WORD && it.chars().all(char::is_alphanumeric);
    text.len() <= LONGEST_PLAIN && text.split(['-', '_', '.', ',', '/', '|', '%']).all(is_word)
        || text.parse::<Time>().is_ok()
}

pub(super) fn is_figure(text: &str) -> bool {
    text.starts_with(|it: char| it.is_ascii_digit() || it == '-')
        && (serde_json::from_str::<Quantity>(&Value::from(text).to_string()).is_ok()
            || text.parse::<Time>().is_ok()
            || humantime::parse_duration(text).is_ok())
}
