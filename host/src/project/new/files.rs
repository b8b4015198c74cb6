//! What a new project holds.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use super::{Kind, Language};

type Template = (&'static str, &'static str);

macro_rules! templates {
    ($($file:literal from $template:literal,)*) => {
        &[$(($file, include_str!(concat!("../../../templates/new/", $template))),)*]
    };
}

/// Each file's name, and its text with the blanks still in it.
pub(super) fn templates(language: Language, kind: Kind) -> impl Iterator<Item = Template> {
    // Under their own names, the manifests would keep the templates out of the packaged crate.
    let of_language: &[Template] = match language {
        Language::Rust => templates![
            "Cargo.toml" from "rust/Cargo.toml.in",
            ".gitignore" from "rust/gitignore",
            "README.md" from "rust/README.md",
        ],
        Language::Go => templates![
            "go.mod" from "go/go.mod.in",
            ".gitignore" from "go/gitignore",
            "README.md" from "go/README.md",
        ],
    };
    let of_kind: &[Template] = match kind {
        Kind::Descheduler => templates![
            "cluster.yaml" from "descheduler/cluster.yaml",
            "tests/evicts.yaml" from "descheduler/tests/evicts.yaml",
            "tests/spares.yaml" from "descheduler/tests/spares.yaml",
        ],
        Kind::Scheduler => templates![
            "cluster.yaml" from "scheduler/cluster.yaml",
            "tests/reserve.yaml" from "scheduler/tests/reserve.yaml",
            "tests/no-reserve.yaml" from "scheduler/tests/no-reserve.yaml",
        ],
    };
    let code: &[Template] = match (language, kind) {
        (Language::Rust, Kind::Descheduler) => templates![
            "src/lib.rs" from "descheduler/lib.rs",
            "tests/plugin.rs" from "descheduler/test.rs",
        ],
        (Language::Rust, Kind::Scheduler) => templates![
            "src/lib.rs" from "scheduler/lib.rs",
            "tests/plugin.rs" from "scheduler/test.rs",
        ],
        (Language::Go, Kind::Descheduler) => templates!["main.go" from "descheduler/main.go",],
        (Language::Go, Kind::Scheduler) => templates!["main.go" from "scheduler/main.go",],
    };
    [of_language, of_kind, code].into_iter().flatten().copied()
}

/// The Go SDK, without its tests. It is on no module proxy, so each project gets a copy.
pub(super) fn go_sdk() -> Vec<(PathBuf, String)> {
    static SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/go-sdk");
    let (mut files, mut folders) = (Vec::new(), vec![&SDK]);
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        let kept = folder.files().filter(|it| !it.path().to_string_lossy().ends_with("_test.go"));
        files.extend(kept.filter_map(|file| {
            Some((Path::new("sdk").join(file.path()), file.contents_utf8()?.to_owned()))
        }));
    }
    files
}
