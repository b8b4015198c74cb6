//! The registry of plugins, with their limits and grants.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::compiler::Compiler;
use super::script::Script;
use super::{Bundle, Component, Descriptor, Grant, Limits, Point, cache, engine, vet};
use crate::text::{nearest, shorten};
use crate::{Error, InputError, Result};

/// The plugins that policies and configurations can name, with their limits and grants.
///
/// A new host has the bundled plugins. It is cheap to make and to clone, and any number of runs
/// can share one.
#[derive(Clone, Debug)]
pub struct Host {
    added: BTreeMap<String, Plugin>,
    limits: Limits,
    limits_by_plugin: BTreeMap<String, Limits>,
    /// Each for one component's digest, or for all.
    grants: Vec<(Option<String>, Grant)>,
    implies_reads: bool,
    starts_defaults_late: bool,
    compiler: Compiler,
    cache: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trust {
    /// Bundled, or a fake. It may read everything, and may evict without asking the filters.
    Trusted,
    Untrusted,
}

/// A registered plugin, with all that the host allows it.
#[derive(Clone, Debug)]
pub(crate) struct Plugin {
    pub component: Component,
    pub descriptor: Arc<Descriptor>,
    pub trust: Trust,
    pub limits: Limits,
    pub grants: Vec<Grant>,
    /// Without args, it is started by its first call.
    pub(super) starts_late: bool,
    /// For a fake, the test behind it.
    pub(super) script: Option<Arc<dyn Script>>,
}

impl Plugin {
    /// Its limits and grants are filled in when it is looked up.
    pub(super) fn new(component: &Component, descriptor: Arc<Descriptor>, trust: Trust) -> Self {
        let component = component.clone();
        Self {
            component,
            descriptor,
            trust,
            limits: Limits::default(),
            grants: Vec::new(),
            starts_late: false,
            script: None,
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.descriptor.name
    }

    /// A fake serves every point unless it is told otherwise, whatever its test needs of it.
    pub(crate) fn is_fake(&self) -> bool {
        self.script.is_some()
    }

    /// The name that its component knows it by.
    pub(super) fn name_in_component(&self) -> &str {
        match (&self.script, self.component.plugins()) {
            (Some(_), [fake]) => &fake.name,
            _ => self.name(),
        }
    }

    pub(crate) fn serves(&self, point: Point) -> bool {
        self.descriptor.points.contains(&point)
    }
}

impl Host {
    /// A host with the bundled plugins and default limits.
    ///
    /// Compiled code is cached in the folder that `KUBETRIAL_CACHE_DIR` names, or else in
    /// `kubetrial` in the user's cache folder.
    ///
    /// # Errors
    /// If the wasm engine cannot start on this machine.
    pub fn new() -> Result<Self> {
        engine::engine()?;
        Ok(Self {
            added: BTreeMap::new(),
            limits: Limits::default(),
            limits_by_plugin: BTreeMap::new(),
            grants: Vec::new(),
            implies_reads: true,
            starts_defaults_late: false,
            compiler: Compiler::InProcess,
            cache: cache::default_folder(),
        })
    }

    /// Compiles a component's file and registers its plugins, as untrusted ones. One that has the
    /// name of a bundled plugin takes its place.
    ///
    /// # Errors
    /// If the file is not a plugin that this host can run, if it fails while describing itself, or
    /// if one of its names is DefaultEvictor or that of an earlier file's plugin. Nothing is registered then.
    pub fn load(&mut self, path: impl AsRef<Path>) -> Result<Component> {
        let (path, file) = (path.as_ref(), path.as_ref().display().to_string());
        self.load_bytes(&file, &self.read(path)?)
    }

    /// Like [`Self::load`], for a component in memory. Reports call it `name`.
    ///
    /// # Errors
    /// As for [`Self::load`].
    pub fn load_bytes(&mut self, name: &str, component: &[u8]) -> Result<Component> {
        let component = self.compile(name, component)?;
        let plugins = component.descriptors();
        self.add(
            plugins.map(|plugin| Plugin::new(&component, plugin, Trust::Untrusted)).collect(),
        )?;
        Ok(component)
    }

    /// Sets the limits of every plugin that has none of its own, and of components loaded later.
    pub fn set_limits(&mut self, limits: Limits) -> &mut Self {
        self.limits = limits;
        self
    }

    /// Sets the limits of one plugin.
    pub fn set_limits_of(&mut self, plugin: &str, limits: Limits) -> &mut Self {
        self.limits_by_plugin.insert(plugin.into(), limits);
        self
    }

    /// Gives a grant to every component.
    pub fn allow(&mut self, grant: Grant) -> &mut Self {
        self.grants.push((None, grant));
        self
    }

    /// Gives a grant to the plugins of one component.
    pub fn allow_component(&mut self, component: &Component, grant: Grant) -> &mut Self {
        self.grants.push((Some(component.digest().into()), grant));
        self
    }

    /// Stops giving plugins the read grants that their descriptors ask for, as a live run does.
    pub fn require_explicit_grants(&mut self) -> &mut Self {
        self.implies_reads = false;
        self
    }

    /// Chooses the folder for compiled code. None turns the cache off.
    pub fn set_cache_folder(&mut self, folder: Option<PathBuf>) -> &mut Self {
        self.cache = folder;
        self
    }

    /// For many small runs, which call few of kube-scheduler's plugins and take longest to start them.
    /// Only what a report says that they used is different.
    pub(crate) fn start_defaults_late(&mut self) {
        self.starts_defaults_late = true;
    }

    /// For components from files. Only the binary can be its own child.
    pub(crate) fn set_compiler(&mut self, compiler: Compiler) {
        self.compiler = compiler;
    }

    pub(crate) fn cache_folder(&self) -> Option<&Path> {
        self.cache.as_deref()
    }

    pub(crate) fn limits(&self) -> Limits {
        self.limits
    }

    /// Reads a component's file, but no further than the limit on its size.
    pub(crate) fn read(&self, path: &Path) -> Result<Vec<u8>, InputError> {
        let (file, mut bytes) = (path.display().to_string(), Vec::new());
        let most = self.limits.component_bytes;
        File::open(path)
            .and_then(|opened| opened.take((most as u64).saturating_add(1)).read_to_end(&mut bytes))
            .map_err(|error| InputError::new(&file, format_args!("cannot read it: {error}")))?;
        if bytes.len() > most { Err(vet::too_large(&file, &self.limits)) } else { Ok(bytes) }
    }

    /// Compiles a component without registering it.
    pub(crate) fn compile(&self, name: &str, bytes: &[u8]) -> Result<Component> {
        Component::load(
            name,
            bytes,
            Trust::Untrusted,
            &self.limits,
            self.compiler,
            self.cache_folder(),
        )
    }

    /// Compiles a bundle, unless that has been done.
    pub(crate) fn bundle(&self, bundle: Bundle) -> Result<Component> {
        bundle.component(self.cache_folder())
    }

    /// Registers the bundled fake under a name, at these points alone.
    pub(crate) fn add_fake(
        &mut self,
        name: &str,
        points: &[Point],
        script: Arc<dyn Script>,
    ) -> Result<()> {
        let component = self.bundle(Bundle::Fake)?;
        Descriptor::check_name(name).map_err(Error::Invalid)?;
        let fakes = component.plugins().iter().map(|fake| {
            let points = points.iter().copied().sorted().dedup().collect();
            let descriptor = Descriptor { name: name.into(), points, ..fake.clone() };
            let script = Some(Arc::clone(&script));
            Plugin { script, ..Plugin::new(&component, descriptor.into(), Trust::Trusted) }
        });
        Ok(self.add(fakes.collect())?)
    }

    /// The tests behind its fakes.
    pub(crate) fn scripts(&self) -> impl Iterator<Item = &dyn Script> {
        self.added.values().filter_map(|plugin| plugin.script.as_deref())
    }

    /// Registers all of the plugins or none.
    pub(super) fn add(&mut self, plugins: Vec<Plugin>) -> Result<(), InputError> {
        // It is what protects pods from the other plugins of the same file.
        let taken = ["DefaultEvictor"].into_iter().chain(self.added.keys().map(String::as_str));
        let names = taken.chain(plugins.iter().map(Plugin::name));
        if let Some((name, plugin)) = names.duplicates().next().zip(plugins.first()) {
            let message = format!("a plugin named {name} is already registered");
            return Err(InputError::new(plugin.component.file(), message)
                .help("give the plugin another name, or load its file only once"));
        }
        self.added.extend(plugins.into_iter().map(|plugin| (plugin.name().into(), plugin)));
        Ok(())
    }

    /// The names of all plugins, the bundled ones first.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let bundled = Bundle::ALL.into_iter().flat_map(Bundle::names).map(|name| &**name);
        bundled.chain(self.added.keys().map(String::as_str)).unique()
    }

    /// The names of the bundled plugins in whose place it has others.
    pub(crate) fn replaced(&self) -> impl Iterator<Item = &str> {
        self.added.keys().map(String::as_str).filter(|name| Bundle::of(name).is_some())
    }

    /// A copy in which these bundled plugins are back in their places.
    pub(crate) fn restoring(&self, names: &[String]) -> Self {
        let mut host = self.clone();
        host.added.retain(|name, _| !names.contains(name) || Bundle::of(name).is_none());
        host
    }

    /// Looks a plugin up, which compiles its bundle if need be.
    pub(crate) fn plugin(&self, name: &str) -> Result<Option<Plugin>> {
        let found = match Bundle::of(name).filter(|_| !self.added.contains_key(name)) {
            Some(bundle) => {
                let component = self.bundle(bundle)?;
                let descriptor = component.descriptors().find(|plugin| plugin.name == name);
                let starts_late = self.starts_defaults_late && Bundle::is_of_kube_scheduler(name);
                descriptor
                    .map(|it| Plugin { starts_late, ..Plugin::new(&component, it, Trust::Trusted) })
            }
            None => self.added.get(name).cloned(),
        };
        Ok(found.map(|plugin| Plugin {
            limits: *self.limits_by_plugin.get(name).unwrap_or(&self.limits),
            grants: self.grants_of(&plugin),
            ..plugin
        }))
    }

    /// Like [`Self::plugin`], with an error that suggests a name in place of none.
    pub(crate) fn known_plugin(&self, name: &str) -> Result<Plugin> {
        self.plugin(name)?.ok_or_else(|| {
            let way_out = match nearest(name, self.names()) {
                Some(meant) => format!("did you mean {meant}?"),
                None => "`kubetrial plugins` lists the bundled ones".into(),
            };
            let name = shorten(name.into(), 100);
            Error::Invalid(format!("there is no plugin named {name:?}; {way_out}"))
        })
    }

    fn grants_of(&self, plugin: &Plugin) -> Vec<Grant> {
        let wanted = plugin.descriptor.grants.iter();
        let implied = wanted.filter(|grant| self.implies_reads && grant.is_read());
        let given = self.grants.iter().filter_map(|(digest, grant)| {
            digest
                .as_ref()
                .is_none_or(|digest| digest == plugin.component.digest())
                .then_some(grant)
        });
        if plugin.trust == Trust::Trusted {
            let writes = given.filter(|grant| grant.is_write()).cloned().sorted().dedup();
            let binds =
                plugin.descriptor.grants.iter().filter(|it| **it == Grant::BIND_CLAIMS).cloned();
            return [Grant::READ_ALL, Grant::PROMETHEUS]
                .into_iter()
                .chain(writes)
                .chain(binds)
                .collect();
        }
        implied.chain(given).cloned().sorted().dedup().collect()
    }
}
