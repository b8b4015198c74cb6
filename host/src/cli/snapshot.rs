//! `kubetrial snapshot`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

use super::live::ClusterArgs;
use super::{output, terminal};
use crate::live::{Detail, Snapshot};
use crate::text::count;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubetrial snapshot --out cluster.json.gz
  kubetrial snapshot --context staging --kind widgets.example.com --out cluster.json")]
pub(super) struct Args {
    /// The file to write, compressed if its name ends in .gz [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    /// Another kind to include, such as Widget or widgets.example.com. May be repeated
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
    kinds: Vec<String>,

    /// Keep environment values, commands, arguments, managedFields and last-applied annotations
    #[arg(long)]
    no_scrub: bool,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let file = args.out.filter(|file| file != Path::new("-"));
    let unwritable = |file: &Path| format!("cannot write {}", file.display());
    if let Some(file) = &file {
        // Before the minutes that a large cluster takes.
        ensure!(!file.is_dir(), "{}: it is a folder", unwritable(file));
        Destination::of(file).and_then(|it| it.check()).with_context(|| unwritable(file))?;
    }

    let session = args.cluster.open()?;
    terminal::begin_progress();
    let detail = if args.no_scrub { Detail::Whole } else { Detail::Scrubbed };
    let snapshot = Snapshot::take(&session, &args.kinds, detail)?;
    let Some(file) = &file else {
        return output::write(|out| snapshot.write(out)).map(|()| ExitCode::SUCCESS);
    };
    Destination::of(file).and_then(|it| it.save(&snapshot)).with_context(|| unwritable(file))?;
    let [nodes, pods, others] = snapshot.counts();
    let (nodes, pods, others) =
        (count(nodes, "node"), count(pods, "pod"), count(others, "other object"));
    tracing::info!("wrote {nodes}, {pods} and {others} to {}", file.display());
    Ok(ExitCode::SUCCESS)
}

struct Destination {
    path: PathBuf,
    compressed: bool,
    /// A pipe or a device, which must be written to and not replaced.
    special: bool,
}

impl Destination {
    fn of(file: &Path) -> io::Result<Self> {
        let special = file.exists() && !file.is_file();
        // A link stays, and what it points at is replaced.
        let path = if file.is_file() { file.canonicalize()? } else { std::path::absolute(file)? };
        Ok(Self { path, compressed: file.extension().is_some_and(|end| end == "gz"), special })
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))
    }

    fn check(&self) -> io::Result<()> {
        if self.special { Ok(()) } else { self.draft().map(drop) }
    }

    fn save(&self, snapshot: &Snapshot) -> io::Result<()> {
        if self.special {
            return self.fill(&File::create(&self.path)?, snapshot);
        }
        let draft = self.draft()?;
        self.fill(draft.as_file(), snapshot)?;
        draft.as_file().sync_all()?;
        draft.persist(&self.path)?;
        Ok(())
    }

    fn fill(&self, mut file: &File, snapshot: &Snapshot) -> io::Result<()> {
        let write = |out: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(1 << 16, out);
            snapshot.write(&mut out).and_then(|()| out.flush())
        };
        if !self.compressed {
            return write(&mut file);
        }
        let mut encoder = GzEncoder::new(file, Compression::default());
        write(&mut encoder).and_then(|()| encoder.try_finish())
    }
}
