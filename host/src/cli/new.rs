//! `kubetrial new`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use super::output;
use crate::project::new::{self, Kind, Language, Origin, Sdk};
use crate::text::Plain;
use crate::{Error, Result};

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

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (sdk, about_sdk, first_step) = match args.lang {
        Language::Rust => {
            let origin = origin(&args)?;
            let about = format!(
                "It takes kubetrial's crates {}; Cargo.toml says how to change that.",
                Plain(&origin.describe())
            );
            (Sdk::Rust(origin), about, "\n  rustup target add wasm32-wasip2")
        }
        Language::Go if args.git.is_some() || args.path.is_some() => anyhow::bail!(
            "--git and --path are for Rust; leave them out, as a Go project gets a copy of the SDK"
        ),
        Language::Go => (Sdk::Go, "It has its own copy of the SDK, in sdk.".into(), ""),
    };
    let plugin = new::create(&args.name, args.kind, &sdk)?;
    let next_steps = format!(
        "Made the plugin {plugin} in {folder}.
{about_sdk}

In that folder:{first_step}
  kubetrial build
  kubetrial test tests
  kubetrial trial plugin.wasm --cluster cluster.yaml
",
        folder = Plain(&args.name.display().to_string()),
    );
    output::write(|out| out.write_all(next_steps.as_bytes()))?;
    Ok(ExitCode::SUCCESS)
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
