//! The runtime, the client and the signal to stop, which every live command starts with.

use std::collections::BTreeSet;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use itertools::Itertools;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use super::api::{Api, ApiError};
use super::kinds::{self, Kind};
use super::kubeconfig::Target;
use super::list::list;
use super::object::Object;
use crate::error::{Error, InputError, Result};
use crate::sandbox::{Grant, Plugin, Trust};
use crate::{Host, scheduler};

/// A connection to one cluster.
///
/// Its methods block, and are for plain threads: plugins never run on the runtime's own.
pub(crate) struct Session {
    pub(super) api: Api,
    /// None in a pod.
    context: Option<String>,
    pub(super) stop: CancellationToken,
    /// Dropping it would wait for a name lookup or a credential plugin that hangs.
    pub(super) runtime: ManuallyDrop<Runtime>,
}

impl Session {
    /// Reads the kubeconfig. Nothing is sent yet.
    pub fn open(target: &Target) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .map_err(|error| Error::System(format!("cannot start threads: {error}")))?;
        let (config, context) = target.config()?;
        let (api, runtime) = (Api::new(config), ManuallyDrop::new(runtime));
        let session = Self { api, context, stop: CancellationToken::new(), runtime };
        let login = session.runtime.block_on(session.api.log_in());
        login.map_err(|error| session.failed("log in", &error))?;
        Ok(session)
    }

    /// From now on SIGTERM and Ctrl-C ask for a clean stop, and a second one ends the process.
    pub(super) fn stop_on_signal(&self) -> Result<()> {
        let _context = self.runtime.enter();
        let mut signals = Signals::new()
            .map_err(|error| Error::System(format!("cannot listen for signals: {error}")))?;
        let stop = self.stop.clone();
        self.runtime.spawn(async move {
            signals.next().await;
            tracing::info!("stopping");
            stop.cancel();
            signals.next().await;
            std::process::exit(130);
        });
        Ok(())
    }

    /// Waits for the work, or gives `None` as soon as a stop is asked for.
    pub(super) fn until_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.runtime.block_on(self.stop.run_until_cancelled(work))
    }

    /// The API server's address.
    pub fn server(&self) -> String {
        self.api.config().cluster_url.to_string().trim_end_matches('/').to_owned()
    }

    /// Looks up a kind that the user named. Secrets are refused by whatever name.
    pub(super) fn find_kind(&self, name: &str) -> Result<Option<Kind>> {
        match self.runtime.block_on(Kind::find(&self.api, name)) {
            Ok(Some(kind)) if kind.is_secret() => {
                Err(Error::Invalid("kubetrial never lists Secrets".to_owned()))
            }
            Ok(found) => Ok(found),
            Err(error) if error.code() == Some(503) => Ok(None),
            Err(error) => Err(self.failed(&format!("look up the kind {name}"), &error)),
        }
    }

    /// Nobody asked for this kind by name, so a server that will not tell of it stops nothing.
    pub(super) fn find_taint_rules(&self) -> Option<Kind> {
        let found = self.runtime.block_on(Kind::find(&self.api, kinds::TAINT_RULE));
        found.unwrap_or_else(|error| {
            // Without any answer, the listing that follows fails and says why.
            if error.code().is_some() {
                tracing::warn!("cannot look up {}, so it is left out: {error}", kinds::TAINT_RULE);
            }
            None
        })
    }

    /// The kinds to watch for these plugins: those that they were granted by name, and those that
    /// they want and a wider grant covers.
    pub(super) fn kinds_for(&self, plugins: &[Plugin]) -> Result<Vec<Kind>> {
        let (mut names, mut optional, mut wants_samples) = (BTreeSet::new(), Vec::new(), false);
        for Plugin { descriptor, grants, trust, .. } in plugins {
            let is_given = |wanted: &&Grant| grants.iter().any(|given| given.covers(wanted));
            let readable = descriptor.grants.iter().filter(is_given).chain(grants);
            let readable: Vec<_> = readable.filter_map(Grant::kind).collect();
            wants_samples |= descriptor.points.iter().any(|point| !point.is_descheduler())
                && readable.iter().any(|kind| kind.name() == kinds::NODE_METRICS.name);
            for kind in readable {
                let of_volumes = kinds::FOR_VOLUMES.into_iter().find(|it| it.name == kind.name());
                match of_volumes.filter(|_| *trust == Trust::Trusted) {
                    Some(kind) => optional.push(kind),
                    None => _ = names.insert(kind.to_string()),
                }
            }
        }
        let mut kinds = Vec::from(kinds::BASIC);
        kinds.extend(wants_samples.then_some(kinds::NODE_METRICS));
        for name in names {
            match self.find_kind(&name)? {
                // A descheduler plugin has metrics when the policy asks for them.
                Some(kind) if kinds.contains(&kind) || !kind.can_be_watched() => {}
                Some(kind) => kinds.push(kind),
                None if name == kinds::TAINT_RULE => {}
                None => tracing::warn!("{name} is not installed, so plugins cannot read it"),
            }
        }
        self.add_listable(optional, &mut kinds)?;
        Ok(kinds)
    }

    pub(super) fn add_kinds_for_guard(&self, watched: &mut Vec<Kind>) -> Result<()> {
        let rules = self.find_taint_rules();
        self.add_listable(kinds::FOR_GUARD.into_iter().chain(rules).collect(), watched)
    }

    /// Does without what this user may not list, since roles that were enough for an earlier release
    /// do not cover all of it.
    fn add_listable(&self, wanted: Vec<Kind>, watched: &mut Vec<Kind>) -> Result<()> {
        let wanted = wanted.into_iter().filter(|kind| !watched.contains(kind));
        for kind in wanted.unique_by(Kind::path).collect_vec() {
            match self.runtime.block_on(self.api.read(&format!("{}?limit=1", kind.path()))) {
                Ok(_) => watched.push(kind),
                Err(error) if matches!(error.code(), Some(403 | 404)) => {
                    tracing::warn!(
                        "cannot list {kind}, so placing a pod takes no heed of them: {error}"
                    );
                }
                Err(error) => return Err(self.failed(&format!("list {kind}"), &error)),
            }
        }
        Ok(())
    }

    /// Lists a kind that cannot be watched.
    pub(super) fn list_objects(&self, kind: &Kind) -> Result<Vec<Arc<Object>>> {
        let listing = list(&self.api, kind, |json| Object::parse(kind, json).map(Arc::new));
        match self.until_stopped(listing).transpose() {
            Ok(listing) => Ok(listing.map(|listing| listing.items).unwrap_or_default()),
            Err(error) => Err(self.failed(&format!("list {kind}"), &error)),
        }
    }

    /// Words a failed request for the user. `action` follows "cannot".
    pub(super) fn failed(&self, action: &str, error: &ApiError) -> Error {
        let cluster = match &self.context {
            Some(context) => format!("context {context:?}, {}", self.server()),
            None => self.server(),
        };
        let failure = InputError::new(cluster, format!("cannot {action}: {error}"));
        Error::Input(failure.help(match error.code() {
            None if matches!(error, ApiError::NoLogin(_)) => {
                "check the context's user: its files, or that its credential plugin is installed and logged in"
            }
            None if matches!(error, ApiError::Untrusted(_)) => {
                "the server's certificate is not trusted; get the kubeconfig anew, or set the cluster's certificate-authority or tls-server-name"
            }
            Some(401) => "the login has expired or was not accepted; log in again, or choose another --context",
            Some(403) => "add that rule to an RBAC role of this user; the Helm chart and examples/deploy have the roles that kubetrial needs",
            Some(404) => "check that it is installed, and that any namespace for it exists",
            Some(422) => "check the names in the flags",
            _ => "check that this is the right cluster, and that `kubectl get nodes` reaches it",
        }))
    }
}

impl scheduler::Config {
    /// Those of all profiles.
    pub(super) fn plugins(&self, host: &Host) -> Result<Vec<Plugin>> {
        let planned = self.plan(host)?.profiles.into_iter().flat_map(|profile| profile.plugins);
        Ok(planned.map(|planned| planned.plugin).collect())
    }
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
