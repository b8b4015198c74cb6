//! Where a new project takes kubetrial's crates from, as they are on no registry.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::InputError;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) enum Origin {
    Git(String),
    Folders { host: PathBuf, guest: PathBuf },
}

impl Origin {
    /// The sources that this binary was built from, if they are still there.
    pub(crate) fn of_this_binary() -> Option<Self> {
        Self::find(Path::new(env!("CARGO_MANIFEST_DIR")).parent()?)
    }

    pub(crate) fn folder(folder: &Path) -> Result<Self, InputError> {
        Self::find(folder).ok_or_else(|| {
            InputError::new(folder.display(), "kubetrial's crates are not in this folder").help(
                format!(
                    "name a checkout, or the folder in which kubetrial-{VERSION}.crate and \
                 kubetrial-guest-{VERSION}.crate are unpacked"
                ),
            )
        })
    }

    fn find(folder: &Path) -> Option<Self> {
        let folder = folder.canonicalize().ok()?;
        let checkout = ["host".into(), "guest-sdk".into()];
        let unpacked = [format!("kubetrial-{VERSION}"), format!("kubetrial-guest-{VERSION}")];
        let [host, guest] = [checkout, unpacked]
            .map(|names| names.map(|name| folder.join(name)))
            .into_iter()
            .find(|crates| crates.iter().all(|folder| folder.join("Cargo.toml").is_file()))?;
        Some(Self::Folders { host, guest })
    }

    /// The TOML keys that locate the host's crate and the guest's.
    pub(crate) fn dependencies(&self) -> [String; 2] {
        // JSON's strings are also TOML's.
        match self {
            Self::Git(url) => [url, url].map(|url| format!("git = {}", Value::from(url.as_str()))),
            Self::Folders { host, guest } => {
                [host, guest].map(|path| format!("path = {}", Value::from(path.to_string_lossy())))
            }
        }
    }

    /// The versions of the dependencies that kubetrial was tested with.
    pub(crate) fn lock_file(&self) -> Option<String> {
        let Self::Folders { host, .. } = self else { return None };
        host.ancestors()
            .take(2)
            .find_map(|folder| std::fs::read_to_string(folder.join("Cargo.lock")).ok())
    }

    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Git(url) => format!("by git, from {url}"),
            Self::Folders { host, .. } => {
                format!("by path, from {}", host.parent().unwrap_or(host).display())
            }
        }
    }
}
