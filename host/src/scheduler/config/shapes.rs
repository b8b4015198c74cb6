//! Where kube-scheduler's decoding is stricter than ours. Earlier releases read such files, so
//! these are warnings.

use serde_json::Value;

use self::Shape::*;
use super::defaults::RESOURCES_FIT;
use super::file::API_VERSION;
use crate::input::Fault;
use crate::scheduler::extender::go_duration;

type Keys = &'static [(&'static str, Shape)];

#[derive(Clone, Copy)]
enum Shape {
    Any,
    Bool,
    Integer,
    Number,
    Text,
    Duration,
    /// Unlike other values, a plain duration cannot be null.
    OptionalDuration,
    List(&'static Shape),
    Object(Keys),
    /// An object with any keys.
    Each(&'static Shape),
}

const ENTRIES: Shape = List(&Object(&[("name", Any), ("weight", Any)]));
const PROFILE: Shape = Object(&[
    ("schedulerName", Any),
    ("percentageOfNodesToScore", Any),
    ("plugins", Each(&Object(&[("enabled", ENTRIES), ("disabled", ENTRIES)]))),
    ("pluginConfig", List(&Object(&[("name", Any), ("args", Any)]))),
]);
const LEADER_ELECTION: Shape = Object(&[
    ("leaderElect", Bool),
    ("leaseDuration", Duration),
    ("renewDeadline", Duration),
    ("retryPeriod", Duration),
    ("resourceLock", Text),
    ("resourceName", Text),
    ("resourceNamespace", Text),
]);
const CLIENT_CONNECTION: Shape = Object(&[
    ("kubeconfig", Text),
    ("acceptContentTypes", Text),
    ("contentType", Text),
    ("qps", Number),
    ("burst", Integer),
]);
const FILE: Shape = Object(&[
    ("apiVersion", Any),
    ("kind", Any),
    ("parallelism", Any),
    ("percentageOfNodesToScore", Any),
    ("podInitialBackoffSeconds", Any),
    ("podMaxBackoffSeconds", Any),
    ("enableProfiling", Bool),
    ("enableContentionProfiling", Bool),
    ("delayCacheUntilActive", Bool),
    ("leaderElection", LEADER_ELECTION),
    ("clientConnection", CLIENT_CONNECTION),
    ("profiles", List(&PROFILE)),
    ("extenders", List(&Each(&Any))),
]);
const FIT_ARGS: Shape = Object(&[
    ("ignoredResources", List(&Text)),
    ("ignoredResourceGroups", List(&Text)),
    (
        "scoringStrategy",
        Object(&[("type", Text), ("resources", Any), ("requestedToCapacityRatio", Any)]),
    ),
]);
const DEVICE_ARGS: Keys =
    &[("filterTimeout", OptionalDuration), ("bindingTimeout", OptionalDuration)];

impl Shape {
    fn check(self, value: &Value) -> Result<(), Fault> {
        let expected = match (self, value) {
            (Duration | OptionalDuration, Value::String(text)) if go_duration(text).is_some() => {
                return Ok(());
            }
            (Duration, _) => "a duration such as 90s or 1m30s",
            (Any, _) | (_, Value::Null) | (Bool, Value::Bool(_)) | (Text, Value::String(_)) => {
                return Ok(());
            }
            (Integer, Value::Number(it))
                if it.as_i64().is_some_and(|it| i32::try_from(it).is_ok()) =>
            {
                return Ok(());
            }
            (Number, Value::Number(it))
                if it.as_f64().is_some_and(|it| (it as f32).is_finite()) =>
            {
                return Ok(());
            }
            (List(shape), Value::Array(items)) => {
                let check = |(place, item)| {
                    shape.check(item).map_err(|it| it.within(format_args!("[{place}]")))
                };
                return items.iter().enumerate().try_for_each(check);
            }
            (Object(_) | Each(_), Value::Object(entries)) => {
                return entries.iter().try_for_each(|(key, value)| self.check_entry(key, value));
            }
            (OptionalDuration, _) => "a duration such as 90s or 1m30s",
            (Bool, _) => "true or false",
            (Integer, _) => "a whole number",
            (Number, _) => "a number",
            (Text, _) => "a string",
            (List(_), _) => "a list",
            (Object(_) | Each(_), _) => "an object",
        };
        Err(Fault::new("", format_args!("this must be {expected}")))
    }

    fn check_entry(self, key: &str, value: &Value) -> Result<(), Fault> {
        let shape = match self {
            Object(keys) => keys.iter().find(|(known, _)| *known == key).map(|(_, shape)| shape),
            Each(shape) => Some(shape),
            _ => None,
        };
        shape
            .ok_or_else(|| Fault::new("", "this key is unknown"))
            .and_then(|it| it.check(value))
            .map_err(|it| it.within(key))
    }
}

pub(super) fn check_file(file: &Value) -> Result<(), Fault> {
    FILE.check(file)?;
    for (index, extender) in file["extenders"].as_array().into_iter().flatten().enumerate() {
        let timeout = extender.get("httpTimeout").map(|it| ("httpTimeout", Duration, it));
        for (key, shape, value) in
            timeout.into_iter().chain([("tlsConfig", Each(&Any), &extender["tlsConfig"])])
        {
            shape.check(value).map_err(|fault| fault.within(key).in_extender(index))?;
        }
    }
    if file["clientConnection"]["burst"].as_i64().is_some_and(i64::is_negative) {
        return Err(Fault::new("clientConnection.burst", "this cannot be below 0"));
    }
    check_leader_election(&file["leaderElection"]).map_err(|fault| fault.within("leaderElection"))
}

fn seconds(value: &Value) -> Option<f64> {
    go_duration(value.as_str()?)
}

fn check_leader_election(settings: &Value) -> Result<(), Fault> {
    if settings["leaderElect"] == false {
        return Ok(());
    }
    let [lease, renew, retry] =
        [("leaseDuration", 15.0), ("renewDeadline", 10.0), ("retryPeriod", 2.0)].map(
            |(key, default)| match seconds(&settings[key])
                .filter(|it| *it != 0.0)
                .unwrap_or(default)
            {
                ..0.0 => Err(Fault::new(key, "this must be above 0")),
                seconds => Ok(seconds),
            },
        );
    retry?;
    if lease? <= renew? {
        return Err(Fault::new("leaseDuration", "this must be longer than renewDeadline"));
    }
    match settings["resourceLock"].as_str() {
        None | Some("" | "leases") => Ok(()),
        Some(_) => Err(Fault::new("resourceLock", "this must be `leases`")),
    }
}

/// For one of kube-scheduler's plugins that takes args. The bundled plugin checks the rest.
pub(super) fn check_args(plugin: &str, args: &Value, minor: u32) -> Result<(), Fault> {
    let Some(mut own) = args.as_object().cloned() else { return Each(&Any).check(args) };
    let (group, kind) = (API_VERSION.trim_end_matches("v1"), format!("{plugin}Args"));
    let internal = format!("{group}__internal");
    for (key, allowed) in
        [("kind", &[&*kind][..]), ("apiVersion", &[API_VERSION, group, &internal])]
    {
        if own
            .remove(key)
            .is_some_and(|it| !it.is_null() && it != "" && !allowed.iter().any(|name| it == *name))
        {
            return Err(Fault::new(key, format_args!("this must be {}", allowed[0])));
        }
    }
    match plugin {
        RESOURCES_FIT => FIT_ARGS.check(&own.into()),
        "VolumeBinding" if minor < 37 && !args["shape"].is_null() => {
            Err(Fault::new("shape", "this needs the feature gate StorageCapacityScoring"))
        }
        "DynamicResources" => {
            let negative = own.iter().find(|(_, value)| seconds(value).is_some_and(|it| it < 0.0));
            negative.map_or(Ok(()), |(key, _)| Err(Fault::new(key, "this cannot be below 0")))?;
            Object(if minor < 35 { &DEVICE_ARGS[..1] } else { DEVICE_ARGS }).check(&own.into())
        }
        _ => Ok(()),
    }
}
