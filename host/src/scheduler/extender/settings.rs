//! One entry of a configuration's `extenders`.

use std::path::PathBuf;
use std::time::Duration;

use http::Uri;
use serde::Deserialize;

use super::Verb;
use crate::cluster::is_label_key;
use crate::input::Fault;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Settings {
    pub url_prefix: String,
    filter_verb: String,
    prioritize_verb: String,
    preempt_verb: String,
    bind_verb: String,
    pub weight: i64,
    #[serde(rename = "enableHTTPS")]
    pub enable_https: bool,
    pub tls_config: TlsSettings,
    http_timeout: Option<String>,
    pub node_cache_capable: bool,
    pub managed_resources: Vec<ManagedResource>,
    pub ignorable: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ManagedResource {
    pub name: String,
    pub ignored_by_scheduler: bool,
}

/// Each `data` is the base64 of what its `file` would hold, and wins over it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct TlsSettings {
    pub insecure: bool,
    pub server_name: String,
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
    pub ca_file: PathBuf,
    pub cert_data: String,
    pub key_data: String,
    pub ca_data: String,
}

// The private key must not reach a log.
impl std::fmt::Debug for TlsSettings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TlsSettings").field("insecure", &self.insecure).finish_non_exhaustive()
    }
}

impl Settings {
    /// The last segment of the verb's URL, if it is served.
    pub fn path_of(&self, verb: Verb) -> Option<&str> {
        let path = match verb {
            Verb::Filter => &self.filter_verb,
            Verb::Prioritize => &self.prioritize_verb,
            Verb::Preempt => &self.preempt_verb,
            Verb::Bind => &self.bind_verb,
        };
        Some(path.as_str()).filter(|path| !path.is_empty())
    }

    /// Whether it is there only to have the scheduler ignore its resources.
    pub fn is_placeholder(&self) -> bool {
        let verbs = [Verb::Filter, Verb::Prioritize, Verb::Preempt, Verb::Bind];
        self.url_prefix.is_empty() && verbs.into_iter().all(|verb| self.path_of(verb).is_none())
    }

    pub fn uri(&self) -> Result<Uri, Fault> {
        let uri = self.url_prefix.parse::<Uri>().ok();
        uri.filter(|uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                && uri.host().is_some_and(|h| !h.is_empty())
        })
        .ok_or_else(|| {
            Fault::new(
                "urlPrefix",
                format_args!("\"{}\" is not an http or https URL", self.url_prefix),
            )
            .help("write it like http://127.0.0.1:8888/scheduler")
        })
    }

    pub fn timeout(&self) -> Result<Duration, Fault> {
        let Some(text) = &self.http_timeout else { return Ok(DEFAULT_TIMEOUT) };
        let as_go_reads_it = go_duration(text).and_then(|it| Duration::try_from_secs_f64(it).ok());
        match as_go_reads_it.or_else(|| humantime::parse_duration(text).ok()) {
            Some(Duration::ZERO) => Ok(DEFAULT_TIMEOUT),
            Some(timeout) if timeout <= LONGEST_TIMEOUT => Ok(timeout),
            _ => Err(Fault::new(
                "httpTimeout",
                format_args!("\"{text}\" is not a duration of at most an hour"),
            )
            .help("write it like 500ms or 5s")),
        }
    }

    /// Checks all that needs no file.
    pub fn validate(&self) -> Result<(), Fault> {
        if !self.is_placeholder() {
            self.uri()?;
        }
        self.timeout()?;
        if self.path_of(Verb::Prioritize).is_some() && self.weight <= 0 {
            return Err(Fault::new(
                "weight",
                "an extender with a prioritizeVerb needs a weight above 0",
            ));
        }
        match self
            .managed_resources
            .iter()
            .position(|resource| !is_extended_resource(&resource.name))
        {
            Some(index) => Err(Fault::new(
                format_args!("managedResources[{index}].name"),
                format_args!(
                    "\"{}\" is not the name of an extended resource",
                    self.managed_resources[index].name
                ),
            )
            .help("use a name with a domain outside kubernetes.io, such as example.com/gpu")),
            None => Ok(()),
        }
    }
}

/// The seconds of a duration such as `1m30.5s`, if Go would read it.
pub(crate) fn go_duration(text: &str) -> Option<f64> {
    const UNITS: [(&str, f64); 8] = [
        ("ns", 1e-9),
        ("us", 1e-6),
        ("µs", 1e-6),
        ("μs", 1e-6),
        ("ms", 1e-3),
        ("s", 1.0),
        ("m", 60.0),
        ("h", 3600.0),
    ];
    let (sign, rest) = (
        if text.starts_with('-') { -1.0 } else { 1.0 },
        text.strip_prefix(['+', '-']).unwrap_or(text),
    );
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let numbers = rest.split(|c| !is_numeric(c)).filter(|it| !it.is_empty());
    let units = rest.split(is_numeric).filter(|it| !it.is_empty());
    let parts = numbers.zip(units).map(|(number, unit)| {
        Some(number.parse::<f64>().ok()? * UNITS.iter().find(|(name, _)| *name == unit)?.1)
    });
    let is_whole = rest == "0" || rest.starts_with(is_numeric) && !rest.ends_with(is_numeric);
    parts
        .sum::<Option<f64>>()
        .filter(|it| is_whole && *it < i64::MAX as f64 / 1e9)
        .map(|it| sign * it)
}

fn is_extended_resource(name: &str) -> bool {
    let is_vendors = |(domain, _): (&str, &str)| {
        !domain.ends_with("kubernetes.io") && !domain.starts_with("requests.")
    };
    is_label_key(name) && name.split_once('/').is_some_and(is_vendors)
}
