//! Makes a plugin project that builds and passes its tests as it is.

mod files;
mod origin;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub(crate) use self::origin::Origin;
use crate::sandbox::Bundle;
use crate::{InputError, Result};

/// Names that would hide a crate or a type that the generated code uses, or that cargo refuses.
const RESERVED: &str = "aim alloc anyhow args build clone cluster core default deps deschedule \
    deserialize err examples filter handle incremental json-schema kubetrial kubetrial-guest node ok \
    proc-macro pod resource result schemars score self serde some none status std test";

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Kind {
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
pub(crate) enum Language {
    Rust,
    Go,
}

/// Where a project gets the SDK.
pub(crate) enum Sdk {
    Rust(Origin),
    /// It has a copy.
    Go,
}

/// Makes the project's folder, and gives the plugin's name.
pub(crate) fn create(folder: &Path, kind: Kind, sdk: &Sdk) -> Result<String> {
    let (package, plugin) = names(folder)?;
    let mut values = vec![
        ("@package@", package.to_owned()),
        ("@args@", kind.sample_args().into()),
        ("NewPlugin", plugin.clone()),
    ];
    let (language, copied) = match sdk {
        Sdk::Rust(origin) => {
            values.extend(["@host@", "@guest@"].into_iter().zip(origin.dependencies()));
            let lock = origin.lock_file().map(|lock| ("Cargo.lock".into(), lock));
            (Language::Rust, Vec::from_iter(lock))
        }
        Sdk::Go => (Language::Go, files::go_sdk()),
    };
    let fill = |text: &str| {
        values.iter().fold(text.to_owned(), |text, (key, value)| text.replace(key, value))
    };
    let filled = files::templates(language, kind).map(|(file, text)| (file.into(), fill(text)));
    write_folder(folder, filled.chain(copied))?;
    Ok(plugin)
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
