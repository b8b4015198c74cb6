//! `kubetrial new`: a plugin project that builds and passes its tests as it is.

mod files;
mod origin;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use self::origin::Origin;
use super::output;
use crate::sandbox::Bundle;
use crate::text::Plain;
use crate::{Error, InputError, Result};

/// Names that would hide a crate or a type that the generated code uses, or that cargo refuses.
const RESERVED: &str = "aim alloc anyhow args build clone cluster core default deps deschedule \
    deserialize err examples filter handle incremental json-schema kubetrial kubetrial-guest node ok \
    proc-macro pod resource result schemars score self serde some none status std test";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial new restart-crashers
  kubetrial new keep-headroom --kind scheduler --lang go")]
pub(super) struct Args {
    /// The folder to make, whose name also names the package and the plugin
    name: PathBuf,

    /// The kind of plugin
    #[arg(long, value_enum, default_value_t = Kind::Descheduler)]
    kind: Kind,

    /// The plugin's language
    #[arg(long, value_enum, default_value_t = Language::Rust)]
    lang: Language,

    /// For Rust: depend on the crates in this checkout of kubetrial [default: the one that this
    /// binary was built from]
    #[arg(long, value_name = "FOLDER", conflicts_with = "git")]
    path: Option<PathBuf>,

    /// For Rust: depend on the crates in this git repository
    #[arg(long, value_name = "URL")]
    git: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// Chooses pods to evict
    Descheduler,
    /// Filters and scores nodes
    Scheduler,
}

impl Kind {
    fn sample_args(self) -> &'static str {
        match self {
            Self::Descheduler => "maxRestarts: 10",
            Self::Scheduler => "reservePercent: 15",
        }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Rust,
    Go,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let next_steps = create(&args)?;
    output::write(|out| out.write_all(next_steps.as_bytes()))?;
    Ok(ExitCode::SUCCESS)
}

/// Makes the project, and returns what to tell its author.
fn create(args: &Args) -> Result<String> {
    let (package, plugin) = names(&args.name)?;
    let mut values = vec![
        ("@package@", package.to_owned()),
        ("@args@", args.kind.sample_args().into()),
        ("NewPlugin", plugin.clone()),
    ];
    let (copied, sdk, first_step): (Vec<_>, _, _) = match args.lang {
        Language::Rust => {
            let origin = origin(args)?;
            values.extend(["@host@", "@guest@"].into_iter().zip(origin.dependencies()));
            let lock = origin.lock_file().map(|lock| ("Cargo.lock".into(), lock));
            let sdk = format!(
                "It takes kubetrial's crates {}; Cargo.toml says how to change that.",
                Plain(&origin.describe())
            );
            (lock.into_iter().collect(), sdk, "\n  rustup target add wasm32-wasip2")
        }
        Language::Go if args.git.is_some() || args.path.is_some() => {
            return Err(Error::Invalid(
                "--git and --path are for Rust; leave them out, as a Go project gets a copy of \
                 the SDK"
                    .into(),
            ));
        }
        Language::Go => (files::go_sdk(), "It has its own copy of the SDK, in sdk.".into(), ""),
    };
    let fill = |text: &str| {
        values.iter().fold(text.to_owned(), |text, (key, value)| text.replace(key, value))
    };
    let filled =
        files::templates(args.lang, args.kind).map(|(file, text)| (file.into(), fill(text)));
    write_folder(&args.name, filled.chain(copied))?;

    Ok(format!(
        "Made the plugin {plugin} in {folder}.
{sdk}

In that folder:{first_step}
  kubetrial build
  kubetrial test tests
  kubetrial trial plugin.wasm --cluster cluster.yaml
",
        folder = Plain(&args.name.display().to_string()),
    ))
}

fn origin(args: &Args) -> Result<Origin> {
    match (&args.git, &args.path) {
        (Some(url), _) => Ok(Origin::Git(url.clone())),
        (None, Some(folder)) => Ok(Origin::folder(folder)?),
        (None, None) => Origin::of_this_binary().ok_or_else(|| {
            Error::Invalid(
                "the sources of this binary are not on this machine, and its crates are on no \
                 registry; say where they are with --git URL or --path FOLDER"
                    .into(),
            )
        }),
    }
}

/// The names of the package and of the plugin, such as `pack-tight` and `PackTight`.
fn names(folder: &Path) -> Result<(&str, String), InputError> {
    let package = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if !package.starts_with(|c: char| c.is_ascii_alphabetic())
        || !package.chars().all(is_allowed)
        || package.len() > 64
    {
        return Err(InputError::new(folder.display(), "this cannot name a package")
            .help("use up to 64 letters, digits, '-' and '_', and start with a letter"));
    }
    let plugin = capitalized(package);
    let is_reserved = RESERVED.split(' ').any(|name| capitalized(name) == plugin);
    if is_reserved || Bundle::of(&plugin).is_some() {
        return Err(InputError::new(folder.display(), format_args!("the name {plugin} is taken"))
            .help(format_args!("choose another, such as my-{package}")));
    }
    Ok((package, plugin))
}

fn capitalized(name: &str) -> String {
    let words = name.split(['-', '_']).filter_map(|word| word.split_at_checked(1));
    words.map(|(first, rest)| first.to_ascii_uppercase() + rest).collect()
}

/// The folder appears whole or not at all.
fn write_folder(
    folder: &Path,
    files: impl Iterator<Item = (PathBuf, String)>,
) -> Result<(), InputError> {
    if folder.symlink_metadata().is_ok() {
        return Err(
            InputError::new(folder.display(), "this exists already").help("choose another name")
        );
    }
    let write = || -> io::Result<()> {
        let parent = folder.parent().unwrap_or(folder);
        fs::create_dir_all(parent)?;
        // The temporary folder itself is private, and the project should not be.
        let temporary = tempfile::tempdir_in(parent)?;
        let draft = temporary.path().join("project");
        for (name, content) in files {
            let path = draft.join(name);
            fs::create_dir_all(path.parent().unwrap_or(&draft))?;
            fs::write(path, content)?;
        }
        fs::rename(draft, folder)
    };
    write()
        .map_err(|error| InputError::new(folder.display(), format_args!("cannot be made: {error}")))
}
