//! An extender behind a URL.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde::Serialize;
use ureq::http::{Uri, header};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use ureq::{Agent, Proxy};

use super::wire::{self, Mode};
use super::{
    Extender, ExtenderError, Filtered, MetaVictims, Node, Pod, Settings, Verb, Victims, tls,
};
use crate::input::Fault;
use crate::network::is_loopback;
use crate::{Error, Result};

/// A reply may be this much larger than twice its request, which it may echo.
const REPLY_ALLOWANCE_BYTES: u64 = 16 << 20;

/// A verb that timed out this often in a row is not sent again, or a dead extender would hold up a
/// large run for hours.
const TIMEOUTS_BEFORE_GIVING_UP: u32 = 5;

/// An [`Extender`] that speaks kube-scheduler's protocol over HTTP.
///
/// A run never sends it `bind`.
#[derive(Debug)]
pub struct HttpExtender {
    settings: Settings,
    name: String,
    managed_resources: Vec<String>,
    agent: Agent,
    /// `urlPrefix`, with `serverName` as its host if there is one.
    prefix: String,
    host_header: String,
    timeout: Duration,
    timeouts_in_a_row: [AtomicU32; 4],
}

impl HttpExtender {
    /// Takes what one entry of a configuration's `extenders` holds, and reads the TLS files that it
    /// names.
    pub fn new(entry: impl Serialize) -> Result<Self> {
        let settings = serde_json::to_value(entry).and_then(serde_json::from_value);
        let settings = settings.map_err(|error| Error::Invalid(format!("extender: {error}")))?;
        Ok(Self::from_settings(&settings).map_err(|fault| fault.in_file("extender"))?)
    }

    pub(crate) fn from_settings(settings: &Settings) -> Result<Self, Fault> {
        settings.validate()?;
        let (uri, timeout) = (settings.uri()?, settings.timeout()?);
        let host = uri.host().unwrap_or_default();
        let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
        let (scheme, path) =
            (uri.scheme_str().unwrap_or_default(), uri.path().trim_end_matches('/'));
        let server_name = Some(&settings.tls_config.server_name)
            .filter(|name| !name.is_empty() && scheme == "https");
        let direct = is_loopback(&settings.url_prefix) || server_name.is_some();
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(timeout))
            .proxy(if direct { None } else { Proxy::try_from_env() })
            .user_agent(concat!("kubetrial/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls::client_config(settings)?)
            .build();
        let (agent, prefix) = match server_name {
            Some(name) => (
                Agent::with_parts(config, DefaultConnector::default(), AddressOf(uri.clone())),
                format!("{scheme}://{name}{port}{path}"),
            ),
            None => (config.into(), settings.url_prefix.trim_end_matches('/').to_owned()),
        };
        Ok(Self {
            settings: settings.clone(),
            // Rebuilt from its parts, so that a password in the URL stays out of reports.
            name: format!("{scheme}://{host}{port}{path}"),
            managed_resources: settings
                .managed_resources
                .iter()
                .map(|resource| resource.name.clone())
                .collect(),
            agent,
            prefix,
            host_header: format!("{host}{port}"),
            timeout,
            timeouts_in_a_row: Default::default(),
        })
    }

    fn mode(&self) -> Mode {
        if self.settings.node_cache_capable { Mode::Names } else { Mode::Objects }
    }

    fn send(&self, verb: Verb, request: impl Serialize) -> Result<Vec<u8>, ExtenderError> {
        let path = self
            .settings
            .path_of(verb)
            .ok_or_else(|| ExtenderError::new(format_args!("it has no {verb}Verb")))?;
        let timeouts = &self.timeouts_in_a_row[verb as usize];
        let too_late =
            || ExtenderError::new(format_args!("no whole reply within {:?}", self.timeout));
        if timeouts.load(Ordering::Relaxed) >= TIMEOUTS_BEFORE_GIVING_UP {
            return Err(ExtenderError::new(format_args!(
                "not asked after {TIMEOUTS_BEFORE_GIVING_UP} timeouts in a row"
            )));
        }
        let reply = self.post(path, &serde_json::to_vec(&request).map_err(ExtenderError::new)?);
        if matches!(reply, Err(ureq::Error::Timeout(_))) {
            timeouts.fetch_add(1, Ordering::Relaxed);
        } else {
            timeouts.store(0, Ordering::Relaxed);
        }
        reply.map_err(|error| match error {
            ureq::Error::Timeout(_) => too_late(),
            ureq::Error::StatusCode(code) => {
                ExtenderError::new(format_args!("the reply has status {code}, not 200"))
            }
            ureq::Error::BodyExceedsLimit(limit) => {
                ExtenderError::new(format_args!("the reply is larger than {} MiB", limit >> 20))
            }
            error => ExtenderError::new(format_args!("the request failed: {error}")),
        })
    }

    fn post(&self, path: &str, body: &[u8]) -> Result<Vec<u8>, ureq::Error> {
        let request = self.agent.post(format!("{}/{path}", self.prefix));
        let mut reply = request
            .header(header::HOST, &self.host_header)
            .content_type("application/json")
            .send(body)?;
        match reply.status().as_u16() {
            200 => reply
                .body_mut()
                .with_config()
                .limit(REPLY_ALLOWANCE_BYTES + 2 * body.len() as u64)
                .read_to_vec(),
            code => Err(ureq::Error::StatusCode(code)),
        }
    }
}

impl Extender for HttpExtender {
    fn name(&self) -> &str {
        &self.name
    }

    fn serves(&self, verb: Verb) -> bool {
        self.settings.path_of(verb).is_some()
    }

    fn weight(&self) -> i64 {
        self.settings.weight
    }

    fn is_ignorable(&self) -> bool {
        self.settings.ignorable
    }

    fn managed_resources(&self) -> &[String] {
        &self.managed_resources
    }

    fn filter(&self, pod: Pod<'_>, nodes: &[Node<'_>]) -> Result<Filtered, ExtenderError> {
        wire::filter_reply(
            self.mode(),
            &self.send(Verb::Filter, wire::nodes_request(self.mode(), pod, nodes))?,
        )
    }

    fn prioritize(
        &self,
        pod: Pod<'_>,
        nodes: &[Node<'_>],
    ) -> Result<Vec<(String, i64)>, ExtenderError> {
        wire::prioritize_reply(
            &self.send(Verb::Prioritize, wire::nodes_request(self.mode(), pod, nodes))?,
        )
    }

    fn preempt(
        &self,
        pod: Pod<'_>,
        candidates: &[Victims<'_>],
    ) -> Result<Vec<MetaVictims>, ExtenderError> {
        wire::preempt_reply(
            &self.send(Verb::Preempt, wire::preempt_request(self.mode(), pod, candidates))?,
        )
    }

    fn bind(&self, pod: Pod<'_>, node: Node<'_>) -> Result<(), ExtenderError> {
        wire::bind_reply(&self.send(Verb::Bind, wire::bind_request(pod, node))?)
    }
}

/// Connects to one URL's address whatever is asked for. The client checks a certificate against the
/// host in the request's URL, so `serverName` has to stand there.
#[derive(Debug)]
struct AddressOf(Uri);

impl Resolver for AddressOf {
    fn resolve(
        &self,
        _: &Uri,
        config: &ureq::config::Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        DefaultResolver::default().resolve(&self.0, config, timeout)
    }
}
