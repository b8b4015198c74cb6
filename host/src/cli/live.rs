//! The flags that the commands on a live cluster share.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::flags::SeedFlag;
use super::host::{HostArgs, Loaded, warn_of_unused};
use super::terminal;
use crate::live::{Listen, Session, Target, Tls};
use crate::sandbox::{Component, Descriptor};

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct ClusterArgs {
    /// The kubeconfig [default: KUBECONFIG, then ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ClusterArgs {
    pub(super) fn open(&self) -> crate::Result<Session> {
        self.open_or(None)
    }

    /// With a kubeconfig that stands in for the flag.
    pub(super) fn open_or(&self, kubeconfig: Option<PathBuf>) -> crate::Result<Session> {
        Session::open(&Target {
            kubeconfig: self.kubeconfig.clone().or(kubeconfig),
            context: self.context.clone(),
        })
    }
}

// For the commands that go on running. A doc comment here would become their description.
#[derive(clap::Args)]
pub(super) struct ServiceArgs {
    #[command(flatten)]
    pub cluster: ClusterArgs,

    /// Stop acting when the watches have not proved complete for this long
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = at_least::<3000>)]
    pub stale_after: Duration,

    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_private_key_file", help_heading = "TLS")]
    tls_cert_file: Option<PathBuf>,

    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert_file", help_heading = "TLS")]
    tls_private_key_file: Option<PathBuf>,

    #[command(flatten)]
    host: HostArgs,

    /// Refuse to start unless each --plugin has one of these digests. May be repeated
    #[arg(long = "pin", value_name = "sha256:DIGEST", value_parser = digest, requires = "plugins")]
    pins: Vec<String>,

    #[command(flatten)]
    pub seed: SeedFlag,
}

impl ServiceArgs {
    /// A host that gives no grant unasked. A file that is not pinned is never compiled.
    pub(super) fn load(&self) -> Result<Loaded> {
        let mut loaded = self.host.load_with(|name, bytes| {
            let digest = Component::digest_of(bytes);
            ensure!(
                self.pins.is_empty() || self.pins.contains(&digest),
                "{name}: its digest is {digest}, which no --pin names\n  \
                 help: deploy the file that passed the trial, or put this one on trial and pin it"
            );
            Ok(())
        })?;
        loaded.host.require_explicit_grants();
        Ok(loaded)
    }

    pub(super) fn listen(&self, address: SocketAddr) -> Listen {
        let files = self.tls_cert_file.clone().zip(self.tls_private_key_file.clone());
        Listen { address, tls: files.map(|(certificate, key)| Tls { certificate, key }) }
    }
}

/// Warns of a file that nothing uses, and of grants that a trial gave unasked and a cluster does not.
pub(super) fn warn_of_gaps(loaded: &Loaded, is_enabled: impl Fn(&str) -> bool) -> Result<()> {
    warn_of_unused(&loaded.components, &is_enabled);
    let plugins = loaded.components.iter().flat_map(Component::plugins);
    for Descriptor { name, grants: wanted, .. } in plugins.filter(|it| is_enabled(&it.name)) {
        let given = loaded.host.plugin(name)?.map(|plugin| plugin.grants).unwrap_or_default();
        for grant in wanted.iter().filter(|grant| !given.iter().any(|it| it.covers(grant))) {
            terminal::warn(format_args!("{name} wants a grant that it lacks: --allow {grant}"));
        }
    }
    Ok(())
}

/// Reads a time of at least this many milliseconds, and at most a year.
pub(super) fn at_least<const MILLISECONDS: u64>(text: &str) -> Result<Duration> {
    let time = humantime::parse_duration(text).context("expected a time, such as 30s or 5m")?;
    let least = Duration::from_millis(MILLISECONDS);
    ensure!(time >= least, "it must be at least {least:?}");
    ensure!(time <= Duration::from_hours(365 * 24), "it must be at most a year");
    Ok(time)
}

fn digest(text: &str) -> Result<String> {
    let hex = text.strip_prefix("sha256:").unwrap_or(text).to_ascii_lowercase();
    ensure!(
        hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "expected sha256: and 64 hexadecimal digits, as `kubetrial inspect` shows them"
    );
    Ok(format!("sha256:{hex}"))
}
