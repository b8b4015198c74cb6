//! Reads a dump. One thread splits the files into objects, while others parse them.

use std::cell::Cell;
use std::mem;
use std::num::NonZero;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Scope};

use crossbeam_channel::{Receiver, SendError, Sender, bounded};
use itertools::Itertools;
use serde::Serialize;

use super::parsed_run::ParsedRun;
use super::version::minor_of;
use super::{Builder, Cluster, Kind, VersionSource};
use crate::input::{Batch, DumpReader, ObjectType, Source};
use crate::text::count;
use crate::{Error, InputError, Result};

/// The command that saves everything that plugins commonly read.
const FULL_DUMP: &str = "kubectl get nodes,namespaces,pods,poddisruptionbudgets,priorityclasses,\
    persistentvolumes,persistentvolumeclaims,storageclasses,services,deployments,replicasets,\
    statefulsets,daemonsets,jobs,limitranges,resourcequotas,runtimeclasses,csinodes,csidrivers,\
    csistoragecapacities,volumeattachments,deviceclasses,resourceslices,resourceclaims,\
    resourceclaimtemplates \
    -A -o json > cluster.json";

/// More parsers than this would only wait for the thread that reads.
const MAX_PARSERS: usize = 4;
/// This many parsed pods fit in a core's cache.
const ITEMS_PER_JOB: usize = 128;
const QUEUED_JOBS: usize = 8;

/// How much of a dump has been read, in bytes as it is stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LoadProgress {
    pub done: u64,
    /// Unknown for a pipe.
    pub total: Option<u64>,
}

impl Cluster {
    /// Reads a dump, such as `kubectl get nodes,pods -A -o json` writes, from a file or a folder.
    /// The path `-` is standard input.
    ///
    /// The dump may be JSON or YAML, or a tar or zip archive of such files, and compressed with
    /// gzip. In a folder or an archive, a malformed file is left out with a warning; if it could
    /// have held pods, nodes or budgets, no trial on the cluster passes.
    ///
    /// # Errors
    /// If it cannot be read, is malformed, or has no nodes.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_paths([path])
    }

    /// Reads a dump in several parts, each as for [`Self::from_path`]. Of two copies of an object,
    /// the later stays.
    ///
    /// # Errors
    /// As for [`Self::from_path`].
    pub fn from_paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        Self::from_dump(&paths.into_iter().map(Source::path).collect_vec(), &mut |_| {})
    }

    /// Reads YAML or JSON: a list of objects, or a document for each.
    ///
    /// # Errors
    /// If the text or an object is malformed.
    pub fn from_yaml(text: &str) -> Result<Self> {
        Ok(load(&[Source::text("the cluster", text)], &mut |_| {})?)
    }

    /// Makes a cluster of anything that serializes as a Kubernetes object or a list of them, such
    /// as the types of any version of k8s-openapi.
    ///
    /// # Errors
    /// If an object is malformed.
    pub fn from_objects(objects: impl IntoIterator<Item = impl Serialize>) -> Result<Self> {
        let numbered = (1..).zip(objects);
        let sources =
            numbered.map(|(n, object)| Source::serialized(&format!("object {n}"), object));
        Ok(load(&sources.collect::<Result<Vec<_>, _>>()?, &mut |_| {})?)
    }

    pub(crate) fn from_dump(
        sources: &[Source],
        progress: &mut dyn FnMut(LoadProgress),
    ) -> Result<Self> {
        if sources.is_empty() {
            return Err(Error::Invalid("no path to a dump was given".into()));
        }
        let cluster = load(sources, progress)?;
        if cluster.node_count() == 0 {
            if let Some(fault) = cluster.unread().first() {
                return Err(fault.clone().into());
            }
            let names = sources.iter().map(Source::name).join(", ");
            let help = format!("make a full dump with: {FULL_DUMP}");
            return Err(InputError::new(names, "the dump has no nodes").help(help).into());
        }
        Ok(cluster)
    }
}

fn load(sources: &[Source], progress: &mut dyn FnMut(LoadProgress)) -> Result<Cluster, InputError> {
    let mut files = Vec::new();
    for given in sources {
        files.extend(given.files()?.into_iter().map(|file| (given, file)));
    }
    let total = files.iter().map(|(_, file)| file.bytes()).sum();
    let bytes_read = Cell::new(0);
    let has_failed = AtomicBool::new(false);
    let builder = thread::scope(|scope| {
        let mut parsers = Parsers::new(scope, &has_failed);
        let mut deliver = |batch| {
            progress(LoadProgress { done: bytes_read.get(), total });
            parsers.submit(batch)
        };
        let mut reader = DumpReader {
            bytes_read: &bytes_read,
            deliver: &mut deliver,
            unread: Vec::new(),
            warns_of_empty: files.len() > 1,
        };
        let read = files.iter().try_for_each(|(given, file)| reader.read(given, file));
        let unread = reader.unread;
        // A fault in what was read earlier comes first.
        let mut builder = parsers.finish().and_then(|builder| read.map(|()| builder))?;
        unread.into_iter().for_each(|it| builder.note_unread(it));
        Ok::<_, InputError>(builder)
    })?;
    Ok(builder.finish())
}

/// The builder, or the first fault in the dump.
type Handover = Result<Box<Builder>, InputError>;

/// Parses runs of objects side by side. The builder passes from each run to the next, so that it
/// sees the dump in order, and each thread frees what it allocated while that is in its cache.
struct Parsers<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    has_failed: &'env AtomicBool,
    queue: Option<Sender<Job<'env>>>,
    last: Receiver<Handover>,
}

struct Job<'env> {
    batch: Arc<Batch>,
    items: Range<usize>,
    from: Receiver<Handover>,
    to: Sender<Handover>,
    has_failed: &'env AtomicBool,
}

impl<'scope, 'env> Parsers<'scope, 'env> {
    fn new(scope: &'scope Scope<'scope, 'env>, has_failed: &'env AtomicBool) -> Self {
        let (start, last) = bounded(1);
        let _ = start.send(Ok(Box::default()));
        Self { scope, has_failed, queue: None, last }
    }

    fn submit(&mut self, batch: Batch) -> Result<(), InputError> {
        let count = batch.items.len();
        let batch = Arc::new(batch);
        for start in (0..count.max(1)).step_by(ITEMS_PER_JOB) {
            let (to, next) = bounded(1);
            let job = Job {
                batch: batch.clone(),
                items: start..count.min(start + ITEMS_PER_JOB),
                from: mem::replace(&mut self.last, next),
                to,
                has_failed: self.has_failed,
            };
            // A small dump is done before a thread starts, and the system may grant no threads.
            if count <= ITEMS_PER_JOB && self.queue.is_none() {
                job.run();
            } else if let Err(SendError(job)) = self.queue().send(job) {
                job.run();
            }
        }
        if self.has_failed.load(Ordering::Relaxed) { self.finish().map(drop) } else { Ok(()) }
    }

    fn queue(&mut self) -> &Sender<Job<'env>> {
        self.queue.get_or_insert_with(|| {
            let (queue, jobs) = bounded(QUEUED_JOBS);
            for _ in 0..thread::available_parallelism().map_or(1, NonZero::get).min(MAX_PARSERS) {
                let jobs = jobs.clone();
                let _ = thread::Builder::new()
                    .spawn_scoped(self.scope, || jobs.into_iter().for_each(Job::run));
            }
            queue
        })
    }

    fn finish(&self) -> Handover {
        receive(&self.last)
    }
}

impl Job<'_> {
    fn run(self) {
        let objects = ParsedRun::of(&self.batch, &self.batch.items[self.items.clone()]);
        self.has_failed.fetch_or(objects.is_err(), Ordering::Relaxed);
        let handover = receive(&self.from).and_then(|mut builder| {
            objects?.add_to(&mut builder);
            if self.items.start == 0 {
                note_lists(&mut builder, &self.batch);
            }
            Ok(builder)
        });
        let _ = self.to.send(handover);
    }
}

/// Nothing comes if the builder was taken before, or if a thread panicked, which the scope passes on.
fn receive(from: &Receiver<Handover>) -> Handover {
    from.recv().unwrap_or_else(|_| Ok(Box::default()))
}

fn note_lists(builder: &mut Builder, batch: &Batch) {
    for list in &batch.lists {
        let named = list.listed_kinds.iter().map(|kind| Kind::from(kind.as_str()));
        named.chain(list.of.as_deref().map(Kind::from)).for_each(|kind| builder.note_listed(kind));
        if let Some(taken) = list.taken.as_ref().and_then(|taken| taken.parse().ok()) {
            builder.note_taken(taken);
        }
        builder.note_version(
            VersionSource::Snapshot,
            list.kubernetes_version.as_deref().and_then(minor_of),
        );
        if list.omitted_pods > 0.0 {
            let pods = count(list.omitted_pods as usize, "pod");
            let message = format!("this snapshot left out {pods}, whose room is taken to be free");
            tracing::warn!("{}", InputError::new(&batch.file, message));
        }
        if list.continues {
            let message = "this list is one page of several; make sure that the others are here";
            let place = format!("line {}", list.line);
            tracing::warn!("{}", InputError::new(&batch.file, message).at(place));
        }
    }
}

impl From<&ObjectType> for Kind {
    fn from(object: &ObjectType) -> Self {
        Self::new(&object.api_version, &object.kind)
    }
}
