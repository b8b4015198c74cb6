//! Reads a dump. One thread splits the files and builds the cluster, while others parse objects.

use std::cell::Cell;
use std::collections::VecDeque;
use std::num::NonZero;
use std::path::Path;
use std::thread::{self, Scope};

use crossbeam_channel::{Receiver, Sender};
use itertools::Itertools;
use serde::Serialize;

use super::object::{ObjectError, Parsed};
use super::{Builder, Cluster, Kind};
use crate::input::{Batch, Item, ObjectType, Source, read_items};
use crate::{Error, InputError, Result};

/// The command that saves everything that plugins commonly read.
const FULL_DUMP: &str = "kubectl get nodes,namespaces,pods,poddisruptionbudgets,priorityclasses,\
    persistentvolumes,persistentvolumeclaims,storageclasses,services,replicasets,statefulsets \
    -A -o json > cluster.json";

/// More parsers than this would only wait for the thread that reads.
const MAX_PARSERS: usize = 4;
/// Fewer objects than this are parsed sooner than a thread starts.
const MIN_ITEMS_FOR_A_THREAD: usize = 100;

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
    /// The dump may be JSON or YAML, and compressed with gzip. One without nodes is refused.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_paths([path])
    }

    /// Reads a dump in several parts, each as for [`Self::from_path`]. Of two copies of an object,
    /// the later stays.
    pub fn from_paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        Self::from_dump(&paths.into_iter().map(Source::path).collect_vec(), &mut |_| {})
    }

    /// Reads YAML: a list of objects, or a document for each.
    pub fn from_yaml(text: &str) -> Result<Self> {
        Ok(load(&[Source::text("YAML text", text)], &mut |_| {})?)
    }

    /// Reads JSON: a list of objects, or one object after another.
    pub fn from_json(text: &str) -> Result<Self> {
        Ok(load(&[Source::text("JSON text", text)], &mut |_| {})?)
    }

    /// Makes a cluster of anything that serializes as a Kubernetes object or a list of them, such
    /// as the types of any version of k8s-openapi.
    pub fn from_objects(objects: impl IntoIterator<Item = impl Serialize>) -> Result<Self> {
        let sources = (1..).zip(objects).map(|(number, object)| {
            let name = format!("object {number}");
            match serde_json::to_string(&object) {
                Ok(json) => Ok(Source::text(name, json)),
                Err(error) => Err(InputError::new(name, error)),
            }
        });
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
            let names = sources.iter().map(Source::name).join(", ");
            let help = format!("make a full dump with: {FULL_DUMP}");
            return Err(InputError::new(names, "the dump has no nodes").help(help).into());
        }
        Ok(cluster)
    }
}

fn load(sources: &[Source], progress: &mut dyn FnMut(LoadProgress)) -> Result<Cluster, InputError> {
    let files: Vec<_> = sources.iter().map(Source::files).flatten_ok().try_collect()?;
    let total = files.iter().map(Source::bytes).sum();
    let bytes_read = Cell::new(0);
    let mut builder = Builder::default();
    thread::scope(|scope| {
        let mut parsers = Parsers::new(scope, &mut builder);
        let read = files.iter().try_for_each(|file| {
            let mut is_empty = true;
            read_items(file, &bytes_read, &mut |batch| {
                is_empty &= batch.items.is_empty() && batch.lists.is_empty();
                progress(LoadProgress { done: bytes_read.get(), total });
                parsers.submit(batch)
            })?;
            // A kubectl that fails leaves an empty file behind.
            if is_empty && files.len() > 1 {
                tracing::warn!("{}", InputError::new(file.name(), "the file holds no objects"));
            }
            Ok(())
        });
        // A fault in what was read earlier comes first.
        parsers.wait_until_at_most(0).and(read)
    })?;
    Ok(builder.finish())
}

type Outcome = Result<Vec<Parsed>, InputError>;

/// Parses batches side by side, and hands their objects to the builder in the order of the dump.
struct Parsers<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    builder: &'scope mut Builder,
    jobs: Option<Sender<(Batch, Sender<Outcome>)>>,
    pending: VecDeque<Receiver<Outcome>>,
    threads: usize,
}

impl<'scope, 'env> Parsers<'scope, 'env> {
    fn new(scope: &'scope Scope<'scope, 'env>, builder: &'scope mut Builder) -> Self {
        Self { scope, builder, jobs: None, pending: VecDeque::new(), threads: 0 }
    }

    fn submit(&mut self, batch: Batch) -> Result<(), InputError> {
        self.note_lists(&batch);
        let (answer, outcome) = crossbeam_channel::bounded(1);
        self.pending.push_back(outcome);
        let job = (batch, answer);
        let left_over = if job.0.items.len() < MIN_ITEMS_FOR_A_THREAD {
            Some(job)
        } else {
            self.jobs().send(job).err().map(|no_threads| no_threads.0)
        };
        left_over.into_iter().for_each(run);
        self.wait_until_at_most(2 * self.threads)
    }

    fn note_lists(&mut self, batch: &Batch) {
        for list in &batch.lists {
            let named = list.listed_kinds.iter().map(|kind| Kind::from(kind.as_str()));
            for kind in named.chain(list.of.as_deref().map(Kind::from)) {
                self.builder.note_listed(kind);
            }
            if list.continues {
                let message =
                    "this list is one page of several; make sure that the others are here";
                let warning =
                    InputError::new(&batch.file, message).at(format_args!("line {}", list.line));
                tracing::warn!("{warning}");
            }
        }
    }

    fn jobs(&mut self) -> &Sender<(Batch, Sender<Outcome>)> {
        self.jobs.get_or_insert_with(|| {
            let (jobs, queue) = crossbeam_channel::unbounded();
            for _ in 0..thread::available_parallelism().map_or(1, NonZero::get).min(MAX_PARSERS) {
                let queue = queue.clone();
                let parser = move || queue.into_iter().for_each(run);
                self.threads +=
                    usize::from(thread::Builder::new().spawn_scoped(self.scope, parser).is_ok());
            }
            jobs
        })
    }

    fn wait_until_at_most(&mut self, batches: usize) -> Result<(), InputError> {
        while let Some(next) = self.pending.front()
            && (self.pending.len() > batches || next.is_full())
        {
            // There is no answer only if a parser panicked, which the scope passes on.
            let outcome = next.recv().unwrap_or(Ok(Vec::new()));
            self.pending.pop_front();
            for object in outcome.inspect_err(|_| self.pending.clear())? {
                self.builder.add(object);
            }
        }
        Ok(())
    }
}

fn run((batch, answer): (Batch, Sender<Outcome>)) {
    // Nobody listens any more after a fault in an earlier batch.
    let _ = answer.send(batch.items.iter().map(|item| parse(&batch, item)).collect());
}

fn parse(batch: &Batch, item: &Item) -> Result<Parsed, InputError> {
    let implied = item.implied.as_deref().map(Kind::from);
    Parsed::parse(batch.json(item), implied.as_ref()).map_err(|error| {
        batch.fault_in_text(item).unwrap_or_else(|| match error {
            ObjectError::NoKind => {
                batch.error(item, error).help("give it one, such as `kind: Pod`")
            }
            ObjectError::Malformed(_) => batch.error(item, error),
        })
    })
}

impl From<&ObjectType> for Kind {
    fn from(object: &ObjectType) -> Self {
        Self::new(&object.api_version, &object.kind)
    }
}
