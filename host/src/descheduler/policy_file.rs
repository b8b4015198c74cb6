//! Reads a policy's file. Keys outside `args` that upstream drops are dropped too, with a warning.

use serde::de::Visitor;
use serde::{Deserialize, Deserializer};

use super::policy::{Enabled, EvictionLimits, Name, PluginConfig, Policy, Profile, Prometheus};
use crate::input::{Decoded, Document, Found, FoundBy, Source};
use crate::text::nearest;
use crate::{InputError, Point};

pub(super) const API_VERSION: &str = "descheduler/v1alpha2";
pub(super) const KIND: &str = "DeschedulerPolicy";
pub(super) const POINT_KEYS: [(&str, Point); 4] = [
    ("deschedule", Point::Deschedule),
    ("balance", Point::Balance),
    ("filter", Point::EvictorFilter),
    ("preevictionfilter", Point::PreEvictionFilter),
];

/// Every plugin of every profile is an instance with memory of its own.
const MAX_PLUGINS: usize = 2000;

/// The keys that may stand under each key, for suggestions. An element of a list is under `[]`.
const KNOWN_KEYS: &[(&str, &[&str])] = &[
    (
        "",
        &[
            "profiles",
            "nodeSelector",
            "maxNoOfPodsToEvictPerNode",
            "maxNoOfPodsToEvictPerNamespace",
            "maxNoOfPodsToEvictTotal",
            "evictionFailureEventNotification",
            "metricsCollector",
            "metricsProviders",
            "gracePeriodSeconds",
        ],
    ),
    ("profiles[]", &["name", "pluginConfig", "plugins"]),
    ("pluginConfig[]", &["name", "args"]),
    ("plugins", &["deschedule", "balance", "filter", "preevictionfilter"]),
    ("metricsProviders[]", &["source", "prometheus"]),
    ("prometheus", &["url", "authToken"]),
    ("authToken", &["secretReference"]),
    ("secretReference", &["namespace", "name"]),
];

#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, rename_all = "camelCase", expecting = "a DeschedulerPolicy")]
struct File {
    #[serde(rename = "apiVersion")]
    _api_version: String,
    #[serde(rename = "kind")]
    _kind: String,
    profiles: Vec<FileProfile>,
    node_selector: Option<String>,
    max_no_of_pods_to_evict_per_node: Option<Limit>,
    max_no_of_pods_to_evict_per_namespace: Option<Limit>,
    max_no_of_pods_to_evict_total: Option<Limit>,
    eviction_failure_event_notification: bool,
    metrics_collector: MetricsCollector,
    metrics_providers: Vec<MetricsProvider>,
    grace_period_seconds: Option<i64>,
}

#[derive(Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct Limit(usize);

impl TryFrom<serde_json::Value> for Limit {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let limit = value.as_u64().and_then(|limit| limit.try_into().ok()).map(Self);
        limit.ok_or_else(|| format!("expected a whole number from 0, without quotes, not {value}"))
    }
}

#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, rename_all = "camelCase", expecting = "a profile")]
struct FileProfile {
    name: String,
    plugin_config: Vec<FileConfig>,
    plugins: Plugins,
}

#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, expecting = "`name: PLUGIN`, with optional `args`")]
struct FileConfig {
    name: String,
    #[serde(rename = "args")]
    _args: Option<serde_json::Value>,
}

#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, expecting = "extension points, such as `deschedule`")]
struct Plugins {
    presort: PluginSet,
    sort: PluginSet,
    deschedule: PluginSet,
    balance: PluginSet,
    filter: PluginSet,
    preevictionfilter: PluginSet,
}

#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, expecting = "`enabled:` with a list of plugins")]
struct PluginSet {
    enabled: Vec<String>,
    disabled: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, expecting = "`enabled: true`")]
struct MetricsCollector {
    enabled: bool,
}

#[derive(Default, Deserialize)]
#[serde(
    remote = "Self",
    default,
    expecting = "`source: KubernetesMetrics` or `source: Prometheus`"
)]
struct MetricsProvider {
    source: String,
    prometheus: Option<FilePrometheus>,
}

#[derive(Default, Deserialize)]
#[serde(
    remote = "Self",
    default,
    rename_all = "camelCase",
    expecting = "`url`, with an optional `authToken`"
)]
struct FilePrometheus {
    url: String,
    auth_token: Option<AuthToken>,
}

#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, rename_all = "camelCase", expecting = "`secretReference`")]
struct AuthToken {
    secret_reference: SecretReference,
}

#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, expecting = "`namespace` and `name`")]
struct SecretReference {
    namespace: String,
    name: String,
}

/// serde would also fill a struct from a list, as in `deschedule: []`, which upstream refuses.
struct ObjectOnly<D>(D);

impl<'de, D: Deserializer<'de>> Deserializer<'de> for ObjectOnly<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_map(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// With `remote = "Self"`, the derived code is an inherent function, which this calls.
macro_rules! objects {
    ($($name:ident),*) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::deserialize(ObjectOnly(deserializer))
            }
        }
    )*};
}

objects!(File, FileProfile, FileConfig, Plugins, PluginSet);
objects!(MetricsCollector, MetricsProvider, FilePrometheus, AuthToken, SecretReference);

pub(super) fn read(source: &Source) -> Result<Policy, InputError> {
    let Found { document, by, mut warnings } = Document::find(source, KIND)?;
    let lacks = |key: &str| document.get(key).value().is_null();
    let may_be_values = by == FoundBy::Key || lacks("kind") && lacks("apiVersion");
    if may_be_values && lacks("profiles") {
        let help =
            "if a chart's defaults supply them, save what `helm template` prints for these values";
        return Err(document.error("there are no `profiles` here").help(help));
    }
    if by == FoundBy::Kind || !lacks("apiVersion") {
        check_version(&document)?;
    }
    let Decoded { value: file, ignored } = document.decode::<File>()?;
    warnings.extend(ignored.iter().map(|place| unknown_key(place, &document)));
    let (kubernetes_metrics, prometheus) = metrics(&file, &document, &mut warnings)?;

    let profiles: Vec<_> = (file.profiles.into_iter().zip(document.get("profiles").elements()))
        .map(|(file, place)| profile(file, &place, &mut warnings))
        .collect();
    if profiles.is_empty() {
        warnings.push(document.error("the policy has no profiles, so it evicts nothing"));
    }
    if profiles.iter().map(|it| 1 + it.configs.len() + it.enabled.len()).sum::<usize>()
        > MAX_PLUGINS
    {
        let message = format!("plugins are named more than {MAX_PLUGINS} times");
        return Err(document.get("profiles").error(message).help("split the policy"));
    }
    let node_selector = file.node_selector.map(|text| match text.parse() {
        _ if text.trim_start().starts_with('{') => {
            Err(document.get("nodeSelector").error("write it as key=value, not as JSON"))
        }
        Ok(selector) => Ok((text, selector)),
        Err(error) => Err(document.get("nodeSelector").error(error)),
    });
    Ok(Policy {
        profiles,
        node_selector: node_selector.transpose()?,
        limits: EvictionLimits {
            per_node: file.max_no_of_pods_to_evict_per_node.map(|limit| limit.0),
            per_namespace: file.max_no_of_pods_to_evict_per_namespace.map(|limit| limit.0),
            total: file.max_no_of_pods_to_evict_total.map(|limit| limit.0),
        },
        kubernetes_metrics,
        prometheus,
        grace_period_seconds: file.grace_period_seconds,
        reports_failed_evictions: file.eviction_failure_event_notification,
        warnings,
    })
}

fn check_version(document: &Document) -> Result<(), InputError> {
    let version = document.get("apiVersion");
    match version.value().as_str() {
        Some(API_VERSION) => Ok(()),
        Some("descheduler/v1alpha1") => Err(version
            .error("descheduler/v1alpha1 is the old form, which upstream no longer reads")
            .help(format_args!(
                "write `apiVersion: {API_VERSION}` with `profiles`: each strategy becomes a \
                 `pluginConfig` entry with its params as `args`, and is listed under \
                 `plugins.deschedule.enabled` or `plugins.balance.enabled`"
            ))),
        other => Err(version
            .error(other.map_or("it is missing".into(), |other| format!("{other:?} is not known")))
            .help(format_args!("write `apiVersion: {API_VERSION}`"))),
    }
}

fn unknown_key(place: &Document, policy: &Document) -> InputError {
    let (key, path) = (place.key(), place.path());
    let path = path.strip_prefix(&policy.path()).unwrap_or_default();
    let parent = path.strip_suffix(key).unwrap_or_default().trim_end_matches('.');
    let parent = parent.rsplit('.').next().unwrap_or_default().replace(char::is_numeric, "");
    let siblings = KNOWN_KEYS.iter().find(|(under, _)| *under == parent);
    let known = siblings.map_or(&["enabled"][..], |(_, keys)| keys);
    let warning = place.error("this key is not known here, and is ignored, as upstream ignores it");
    match nearest(key, known.iter().copied()) {
        Some(meant) => warning.help(format_args!("did you mean `{meant}`?")),
        None if parent == "pluginConfig[]" => {
            warning.help("a plugin's own settings go under `args`")
        }
        None => warning,
    }
}

fn profile(file: FileProfile, place: &Document, warnings: &mut Vec<InputError>) -> Profile {
    let mut profile = Profile::new(file.name);
    for (config, place) in file.plugin_config.into_iter().zip(place.get("pluginConfig").elements())
    {
        let name = Name { text: config.name, place: Some(place.get("name")) };
        profile.configs.push(PluginConfig { name, args: Ok(place.get("args")) });
    }
    let Plugins { presort, sort, deschedule, balance, filter, preevictionfilter } = file.plugins;
    let place = place.get("plugins");
    for (key, set) in [("presort", presort), ("sort", sort)] {
        if !set.enabled.is_empty() || !set.disabled.is_empty() {
            warnings.push(place.get(key).error("this is ignored, since upstream never runs it"));
        }
    }
    for ((key, point), set) in
        POINT_KEYS.into_iter().zip([deschedule, balance, filter, preevictionfilter])
    {
        if !set.disabled.is_empty() {
            let warning =
                place.get(key).get("disabled").error("this is ignored, as upstream ignores it");
            warnings
                .push(warning.help("take a plugin out of `enabled`; DefaultEvictor is always on"));
        }
        for (text, place) in set.enabled.into_iter().zip(place.get(key).get("enabled").elements()) {
            profile
                .enabled
                .push(Enabled { name: Name { text, place: Some(place) }, point: Some(point) });
        }
    }
    profile
}

/// Whether the policy uses the metrics API, and its Prometheus.
fn metrics(
    file: &File,
    document: &Document,
    warnings: &mut Vec<InputError>,
) -> Result<(bool, Option<Prometheus>), InputError> {
    let (mut kubernetes, mut prometheus) = (file.metrics_collector.enabled, None);
    let mut seen = std::collections::HashSet::new();
    for (provider, place) in
        file.metrics_providers.iter().zip(document.get("metricsProviders").elements())
    {
        match provider.source.as_str() {
            source if !seen.insert(source) => {
                return Err(place
                    .error(format_args!("{source} is already a provider"))
                    .help("keep one"));
            }
            "KubernetesMetrics" if kubernetes => {
                return Err(place
                    .error("KubernetesMetrics cannot be combined with `metricsCollector`")
                    .help("take out `metricsCollector`, which is the old way to say the same"));
            }
            "KubernetesMetrics" => kubernetes = true,
            "Prometheus" => {
                prometheus = Some(checked_prometheus(provider, &place.get("prometheus"))?)
            }
            _ => warnings.push(
                (place
                    .get("source")
                    .error("this source is not known, and is ignored, as upstream ignores it"))
                .help("the sources are KubernetesMetrics and Prometheus"),
            ),
        }
    }
    Ok((kubernetes, prometheus))
}

/// Upstream takes a URL without a scheme, as `Uri` does, but is stricter about ports and escapes.
fn check_url(url: &str) -> Result<(), String> {
    let uri = url.parse::<http::Uri>().map_err(|why| why.to_string())?;
    let port =
        uri.authority().and_then(|it| it.as_str().rsplit(['@', ']']).next()?.split_once(':'));
    let is_escape = |rest: &str| rest.bytes().take_while(u8::is_ascii_hexdigit).count() >= 2;
    if port.is_some_and(|(_, port)| !port.is_empty()) && uri.port().is_none() {
        Err("invalid port number".into())
    } else if !url.split('%').skip(1).all(is_escape) {
        Err("expected 2 hex digits after %".into())
    } else {
        Ok(())
    }
}

fn checked_prometheus(
    provider: &MetricsProvider,
    place: &Document,
) -> Result<Prometheus, InputError> {
    let Some(FilePrometheus { url, auth_token }) =
        provider.prometheus.as_ref().filter(|it| !it.url.is_empty())
    else {
        return Err(place.error("the source Prometheus needs `prometheus.url`"));
    };
    check_url(url)
        .map_err(|why| place.get("url").error(format_args!("this is not a URL: {why}")))?;
    let token_secret = auth_token.as_ref().map(|token| match &token.secret_reference {
        SecretReference { namespace, name } if !namespace.is_empty() && !name.is_empty() => {
            Ok((namespace.clone(), name.clone()))
        }
        _ => Err(place.get("authToken").error("`secretReference` needs a namespace and a name")),
    });
    Ok(Prometheus { url: url.clone(), token_secret: token_secret.transpose()? })
}
