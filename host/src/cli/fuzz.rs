//! `kubetrial fuzz`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{fs, iter};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::dump::OptionalDumpArgs;
use super::flags::ArgsFlag;
use super::host::{HostArgs, Loaded};
use super::judging::SettingArgs;
use super::output::OutputArgs;
use super::subject::{SubjectArgs, put_on_trial};
use super::{exit_status, terminal};
use crate::fuzz::{Found, Fuzzer, Heading};
use crate::oci;
use crate::sandbox::{Component, Grant, Limits};
use crate::trial::{Trial, Verdict};

/// A call that takes longer is made again with its real deadline.
const HURRIED_CALL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[command(mut_arg("subject", |it| it.required(true).help("A component's file, an oci:// reference, or the name of a bundled plugin")))]
#[command(
    after_help = "With --cluster, each case is a small part of that dump, with things changed.

Examples:
  kubetrial fuzz plugin.wasm --args 'maxRestarts: 3' --cases 100
  kubetrial fuzz cool_nodes.wasm --cluster examples/cluster.yaml --cases 100 --out tests"
)]
pub(super) struct Args {
    #[command(flatten)]
    subject: SubjectArgs,

    #[command(flatten)]
    args: ArgsFlag,

    /// How many cases to try
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    cases: u32,

    /// Where a case is written for each fault
    #[arg(long, value_name = "FOLDER", default_value = "found")]
    out: PathBuf,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    dump: OptionalDumpArgs,

    #[command(flatten)]
    setting: SettingArgs,

    #[command(flatten)]
    host: HostArgs,
}

pub(super) fn run(mut args: Args) -> Result<ExitCode> {
    let mut setting = args.setting.read(&Default::default(), &Default::default())?;
    // Made-up pods are not for somebody's server.
    setting.config = setting.config.map(|config| config.without_extenders());
    let plugin_args = args.args.read()?;
    anyhow::ensure!(!args.out.is_file(), "--out: {} is a file, not a folder", args.out.display());
    args.subject.add_to(&mut args.host);
    terminal::begin_progress();
    let (dump, Loaded { mut host, components }) = (args.dump.read()?, args.host.load()?);
    let plugins = args.subject.plugins(&components, &setting)?;

    // Writes change only the simulated cluster, and a plugin that is refused them is hardly tried.
    let (mut hurried, mut allow) = (Vec::new(), args.host.grants());
    for name in &plugins {
        let plugin = host.known_plugin(name)?;
        let wanted = plugin.descriptor.grants.iter();
        allow.extend(wanted.filter(|it| it.is_write() || **it == Grant::BIND_CLAIMS).cloned());
        hurried.push((
            name,
            Limits { call_time: plugin.limits.call_time.min(HURRIED_CALL), ..plugin.limits },
        ));
    }
    allow.iter().for_each(|grant| _ = host.allow(grant.clone()));
    host.start_defaults_late();
    let mut in_a_hurry = host.clone();
    hurried.into_iter().for_each(|(name, limits)| _ = in_a_hurry.set_limits_of(name, limits));
    let trial = |host| {
        let trial = Trial::new(host).seeds(args.dump.seeds.given.map_or(1, usize::from));
        put_on_trial(trial, &setting, &plugins, plugin_args.as_ref())
    };
    let fuzzer = Fuzzer {
        trial: trial(&host)?,
        hurried: trial(&in_a_hurry)?.impatient(),
        dump: dump.as_ref(),
        now: args.dump.now.given,
        seed: args.dump.seed.get(),
        cases: args.cases as usize,
    };
    let mut report = fuzzer.run()?;

    if !report.found.is_empty() {
        let unwritable = || format!("cannot write cases to {}", args.out.display());
        fs::create_dir_all(&args.out).with_context(unwritable)?;
        let subject = args.subject.subject.as_deref().unwrap_or_default();
        let (own, others): (Vec<_>, Vec<_>) =
            components.iter().partition(|it| it.file() == subject);
        let located = |it: &&Component| seen_from(&args.out, it.file().as_ref());
        let heading = Heading {
            plugin: own.first().map_or(Ok(subject.into()), located)?,
            only: if own.iter().any(|it| it.plugins().len() > 1) {
                plugins.clone()
            } else {
                Vec::new()
            },
            args: plugin_args.as_ref().map(|it| it.value().clone()),
            plugins: others.iter().map(located).try_collect()?,
            allow: allow.into_iter().sorted().dedup().collect(),
            policy: args
                .setting
                .policy
                .as_ref()
                .map(|it| seen_from(&args.out, &it.file))
                .transpose()?,
            config: args
                .setting
                .config
                .config
                .as_deref()
                .map(|it| seen_from(&args.out, it))
                .transpose()?,
            seeds: args.dump.seeds.given,
        };
        report
            .found
            .iter_mut()
            .try_for_each(|found| save(found, &heading, &args.out))
            .with_context(unwritable)?;
    }
    report.warnings.iter().for_each(terminal::warn);
    args.output.format.print(&report)?;
    Ok(exit_status(report.verdict == Verdict::Fail))
}

/// The way from a folder to a file, so that a project can be moved with its cases.
fn seen_from(folder: &Path, file: &Path) -> Result<String> {
    if let Some(reference) = file.to_str().filter(|it| it.starts_with(oci::SCHEME)) {
        return Ok(reference.into());
    }
    let (folder, file) = (folder.canonicalize()?, std::path::absolute(file)?);
    let file =
        file.parent().unwrap_or(&file).canonicalize()?.join(file.file_name().unwrap_or_default());
    let shared = iter::zip(&folder, &file).take_while(|(one, other)| one == other).count();
    let up = folder.iter().skip(shared).map(|_| "..".into());
    let way = up.chain(file.iter().skip(shared).map(|it| it.to_string_lossy())).join("/");
    Ok(if way.contains('/') { way } else { format!("./{way}") })
}

/// The name holds a digest, so no other case is overwritten.
fn save(found: &mut Found, heading: &Heading, folder: &Path) -> Result<()> {
    let text = found.draft.to_case(heading, &found.fault)?;
    let digest = Component::digest_of(text.as_bytes());
    let file = folder.join(format!("{}-{}.yaml", found.fault.kind, &digest[digest.len() - 8..]));
    found.file = file.display().to_string();
    if !file.exists() {
        let mut draft =
            tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        draft.write_all(text.as_bytes())?;
        draft.persist(&file)?;
    }
    Ok(())
}
