//! A compiled component, and what it says of its plugins.

use std::fmt;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;
use sha2::{Digest, Sha256};
use wasmtime::component::InstancePre;

use super::bindings::points::plugin as wit;
use super::compiler::Compiler;
use super::instance::Instance;
use super::state::{Context, State, bounded};
use super::{
    Declarations, Grant, Limits, Point, Services, Trust, World, cache, engine, imports,
    on_guest_thread, vet,
};
use crate::cluster::{Builder, Time};
use crate::text::shorten;
use crate::{Error, InputError, Result};

const NAME_BYTES: usize = 100;
const MAX_PLUGINS: usize = 256;
const MAX_GRANTS: usize = 256;
/// For all of a component's schemas, which take many times their size once parsed.
const SCHEMA_BYTES: usize = 1 << 20;

/// What a component says of one of its plugins.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Descriptor {
    /// What a policy or configuration calls it.
    pub name: String,
    /// Its version, in any form.
    pub version: String,
    /// What it does.
    pub description: String,
    /// The points that it serves.
    pub points: Vec<Point>,
    /// The grants that it wants.
    pub grants: Vec<Grant>,
    /// The JSON Schema of its args.
    pub args_schema: serde_json::Value,
    pub(crate) declarations: Declarations,
}

impl Descriptor {
    pub(super) fn check_name(name: &str) -> Result<(), String> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        if (1..=NAME_BYTES).contains(&name.len()) && name.chars().all(is_allowed) {
            return Ok(());
        }
        Err(format!(
            "{:?} cannot name a plugin: use up to {NAME_BYTES} letters, digits, '-', '_' and '.'",
            shorten(name.into(), NAME_BYTES)
        ))
    }

    /// Points and grants of a later version are passed over: the plugin may do without them.
    fn checked((raw, declared): (wit::Descriptor, String)) -> Result<Self, String> {
        Self::check_name(&raw.name)?;
        let points = raw.points.iter().filter_map(|name| Point::from_interface(name));
        let grants = raw.grants.iter().take(MAX_GRANTS).filter_map(|grant| grant.parse().ok());
        Ok(Self {
            version: shorten(raw.version, NAME_BYTES),
            description: bounded(raw.description),
            points: points.sorted().dedup().collect(),
            grants: grants.sorted().dedup().collect(),
            args_schema: serde_json::from_str(&raw.args_schema)
                .map_err(|why| format!("the args schema of {} is not JSON: {why}", raw.name))?,
            declarations: Declarations::parse(&declared).map_err(|why| {
                bounded(format!("the declarations of {} cannot be read: {why}", raw.name))
            })?,
            name: raw.name,
        })
    }
}

/// A compiled file that holds one plugin or several. Cloning is cheap.
#[derive(Clone)]
pub struct Component(Arc<Compiled>);

struct Compiled {
    file: String,
    digest: String,
    imports: Vec<String>,
    exports: Vec<String>,
    plugins: Vec<Descriptor>,
    /// The same, for each run to have without copying their schemas.
    shared: Vec<Arc<Descriptor>>,
    linked: InstancePre<State>,
}

impl fmt::Debug for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Compiled { file, digest, .. } = &*self.0;
        f.debug_struct("Component")
            .field("file", file)
            .field("digest", digest)
            .finish_non_exhaustive()
    }
}

impl Component {
    /// The path or name that it was loaded under.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// The digest of the file, as `sha256:HEX`.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    /// The names of the interfaces that it imports.
    pub fn imports(&self) -> &[String] {
        &self.0.imports
    }

    pub(crate) fn exports(&self) -> &[String] {
        &self.0.exports
    }

    /// Its plugins.
    pub fn plugins(&self) -> &[Descriptor] {
        &self.0.plugins
    }

    pub(super) fn descriptors(&self) -> impl Iterator<Item = Arc<Descriptor>> {
        self.0.shared.iter().cloned()
    }

    pub(super) fn linked(&self) -> &InstancePre<State> {
        &self.0.linked
    }

    /// The digest that a component of these bytes has.
    pub(crate) fn digest_of(bytes: &[u8]) -> String {
        format!("sha256:{:02x}", Sha256::digest(bytes).iter().format(""))
    }

    pub(super) fn load(
        file: &str,
        bytes: &[u8],
        trust: Trust,
        limits: &Limits,
        compiler: Compiler,
        cache: Option<&Path>,
    ) -> Result<Self> {
        vet::vet(file, bytes, limits)?;
        let (engine, digest) = (engine::engine()?, Self::digest_of(bytes));
        let entry = cache.and_then(|folder| cache::Entry::open(folder, engine, &digest));
        let code = match entry.as_ref().and_then(|entry| entry.read(engine)) {
            Some(code) => code,
            None => compiler
                .compile(file, bytes, limits.compile_time)
                .inspect(|code| entry.iter().for_each(|entry| entry.write(code)))?,
        };
        let kind = code.component_type();
        let imports: Vec<String> = kind.imports(engine).map(|(name, _)| name.into()).collect();
        let exports = kind.exports(engine).map(|(name, _)| name.into()).collect();
        let linked = imports::linker(engine, &code, trust)
            .and_then(|linker| linker.instantiate_pre(&code))
            .map_err(|why| vet::unlinkable(file, &imports, &why))?;
        let plugins = on_guest_thread(|| describe(file, &linked, limits))?;
        Ok(Self(Arc::new(Compiled {
            file: file.into(),
            digest,
            imports,
            exports,
            shared: plugins.iter().cloned().map(Arc::new).collect(),
            plugins,
            linked,
        })))
    }
}

fn describe(file: &str, linked: &InstancePre<State>, limits: &Limits) -> Result<Vec<Descriptor>> {
    let context = Context {
        name: file.into(),
        instance_id: String::new(),
        world: World::new(Builder::default().finish(), Time::default(), 0),
        services: Services::None,
        trust: Trust::Untrusted,
        limits: *limits,
        grants: Vec::new(),
        account: Default::default(),
        scripted: None,
    };
    let failed = |failure| Error::Plugin(Box::new(failure));
    let (mut instance, raw) =
        Instance::start(linked, Rc::new(context), &[], |guest, store| guest.call_describe(store))
            .map_err(failed)?;
    let declared = instance.call(None, |exports, store| {
        let declare = |plugin: &wit::Descriptor| match exports.declarations() {
            // What is too long stays so, and is refused below.
            Ok(guest) => Ok(shorten(guest.call_declare(&mut *store, &plugin.name)?, 1 << 16)),
            Err(_) => Ok("{}".into()),
        };
        raw.iter().take(MAX_PLUGINS).map(declare).collect::<wasmtime::Result<Vec<_>>>()
    });
    let declared = declared.map_err(failed)?;
    let schema_bytes: usize = raw.iter().map(|plugin| plugin.args_schema.len()).sum();
    let checked = match raw.len() {
        _ if schema_bytes > SCHEMA_BYTES => {
            Err(format!("its args schemas have {schema_bytes} bytes, and may have {SCHEMA_BYTES}"))
        }
        1..=MAX_PLUGINS => raw.into_iter().zip(declared).map(Descriptor::checked).collect(),
        count => Err(format!("it describes {count} plugins, and may hold 1 to {MAX_PLUGINS}")),
    };
    Ok(checked.map_err(|why| InputError::new(file, why))?)
}
