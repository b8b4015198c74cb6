//! The flags of the commands that work on a dump, and getting such a command ready.

use std::path::PathBuf;
use std::time::{Instant, SystemTime};
use std::{panic, thread};

use anyhow::Result;
use bytesize::ByteSize;

use super::flags::{ClusterFlag, NowFlag, SeedFlag, SeedsFlag};
use super::host::{self, HostArgs, Loaded};
use super::terminal;
use crate::cluster::KubernetesVersion;
use crate::input::Source;
use crate::sandbox::{Bundle, Component, Timings};
use crate::{Cluster, Host, progress};

#[derive(clap::Args)]
#[command(mut_arg("cluster", |flag| flag.required(true)))]
pub(super) struct DumpArgs {
    #[command(flatten)]
    cluster: ClusterFlag,

    #[command(flatten)]
    now: NowFlag,

    #[command(flatten)]
    pub seed: SeedFlag,

    /// Gives the answers of this version, 1.34 to 1.37 [default: the dump's, or else 1.34]
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<KubernetesVersion>,
}

// For the commands that need no dump. A doc comment here would become their description.
#[derive(clap::Args)]
#[command(mut_arg("now", |flag| flag.help("The clock, such as 2026-01-31T09:00:00Z")))]
#[command(mut_arg("seeds", |flag| flag.help("How many seeds each case's trial tries [default: 1]")))]
pub(super) struct OptionalDumpArgs {
    #[command(flatten)]
    cluster: ClusterFlag,

    #[command(flatten)]
    pub now: NowFlag,

    #[command(flatten)]
    pub seed: SeedFlag,

    #[command(flatten)]
    pub seeds: SeedsFlag,
}

impl OptionalDumpArgs {
    pub(super) fn read(&self) -> crate::Result<Option<Cluster>> {
        (!self.cluster.paths.is_empty()).then(|| read(&self.cluster.paths)).transpose()
    }
}

fn read(paths: &[PathBuf]) -> crate::Result<Cluster> {
    let sources: Vec<_> = paths.iter().map(Source::path).collect();
    Cluster::from_dump(&sources, &mut |read| {
        let total = read.total.map(|total| format!(" of {}", ByteSize(total))).unwrap_or_default();
        progress::step(format_args!("reading the dump: {}{total}", ByteSize(read.done)));
    })
}

/// All that a run on a dump needs.
pub(super) struct Ready {
    /// Never dropped: freeing a large cluster piece by piece would only delay the exit.
    pub cluster: &'static Cluster,
    pub host: Host,
    /// Those of `--plugin`, in order.
    pub components: Vec<Component>,
    load_seconds: f64,
    compile_seconds: f64,
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let started = Instant::now();
    (work(), started.elapsed().as_secs_f64())
}

impl DumpArgs {
    pub(super) fn now(&self) -> Option<SystemTime> {
        self.now.given.map(SystemTime::from)
    }

    /// Reads the dump while the plugins and these bundles are compiled.
    pub(super) fn get_ready(&self, plugins: &HostArgs, bundles: &[Bundle]) -> Result<Ready> {
        terminal::begin_progress();
        let compile = || {
            let loaded = plugins.load()?;
            bundles.iter().try_for_each(|bundle| loaded.host.bundle(*bundle).map(drop))?;
            anyhow::Ok(loaded)
        };
        thread::scope(|scope| {
            let compiling = thread::Builder::new().spawn_scoped(scope, || timed(compile))?;
            let (cluster, load_seconds) = timed(|| self.read());
            progress::step(format_args!("compiling plugins"));
            let (loaded, compile_seconds) =
                compiling.join().unwrap_or_else(|it| panic::resume_unwind(it));
            let (cluster, Loaded { host, components }) = (Box::leak(Box::new(cluster?)), loaded?);
            Ok(Ready { cluster, host, components, load_seconds, compile_seconds })
        })
    }

    fn read(&self) -> crate::Result<Cluster> {
        let cluster = read(&self.cluster.paths)?;
        Ok(self.kubernetes_version.into_iter().fold(cluster, Cluster::with_kubernetes_version))
    }
}

impl Ready {
    /// Adds the time that getting ready took to a report's.
    pub(super) fn add_timings(&self, timings: &mut Timings) {
        timings.load_seconds += self.load_seconds;
        timings.compile_seconds += self.compile_seconds;
    }

    pub(super) fn warn_of_unused(&self, is_enabled: impl Fn(&str) -> bool) {
        host::warn_of_unused(&self.components, is_enabled);
    }
}
