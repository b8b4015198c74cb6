//! Fake plugins, and how a host registers them.

use std::any::{Any, type_name};
use std::borrow::Borrow;
use std::fmt;
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::closure::{Closure, lock};
use super::{Action, Handle, LoggedAction, Reaction, Reactor};
use crate::sandbox::script::{Access, Caller, Script, wire};
use crate::{Host, Point, Result};

type CheckArgs = fn(&Value) -> Result<(), String>;
type OnBuild = Arc<Mutex<dyn FnMut(&Handle<'_>) + Send>>;
type Log = Arc<Mutex<Vec<LoggedAction>>>;

/// A plugin that does what a chain of reactors says. The chain runs inside a real guest, top to
/// bottom, and the first reactor that handles an action decides.
///
/// Clones share one chain, so a reactor that is added after registration, or during a run, counts
/// from the next action on.
#[derive(Clone)]
pub struct FakePlugin {
    name: String,
    points: Vec<Point>,
    passing: &'static [Point],
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    reactors: Vec<wire::Reactor>,
    closures: Vec<Arc<Closure>>,
    check_args: Option<CheckArgs>,
    on_build: Vec<OnBuild>,
}

impl FakePlugin {
    /// A fake that can be enabled at every point.
    ///
    /// The descheduler's two filters pass every pod, and only a reactor that names one of them
    /// reaches it. The same holds for [`Point::PreFilterExtensions`], which no profile enables by
    /// name.
    pub fn new(name: impl Into<String>) -> Self {
        let passing = &[Point::EvictorFilter, Point::PreEvictionFilter, Point::PreFilterExtensions];
        Self { passing, ..Self::at(name, Point::ALL.iter().copied()) }
    }

    /// A fake that serves only these points. An unhandled action is an error at each of them.
    pub fn at(name: impl Into<String>, points: impl IntoIterator<Item = Point>) -> Self {
        let points = points.into_iter().collect();
        Self { name: name.into(), points, passing: &[], shared: Arc::default() }
    }

    /// A fake that serves only Deschedule.
    pub fn deschedule(name: impl Into<String>) -> Self {
        Self::at(name, [Point::Deschedule])
    }

    /// A fake that serves only Balance.
    pub fn balance(name: impl Into<String>) -> Self {
        Self::at(name, [Point::Balance])
    }

    /// A fake that serves only the descheduler's Filter and PreEvictionFilter.
    pub fn filters(name: impl Into<String>) -> Self {
        Self::at(name, [Point::EvictorFilter, Point::PreEvictionFilter])
    }

    /// The name that it is registered under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same fake, with the same chain, under another name.
    #[must_use]
    pub fn named(&self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    /// Adds a reactor for one point to the end of the chain.
    ///
    /// # Panics
    /// If the fake does not serve that point, since the reactor could never run.
    #[track_caller]
    pub fn on(&self, point: Point, reactor: Reactor) -> Self {
        self.insert(Some(point), reactor, Vec::push)
    }

    /// Adds a reactor for every point to the end of the chain: upstream's `*`.
    pub fn on_any(&self, reactor: Reactor) -> Self {
        self.insert(None, reactor, Vec::push)
    }

    /// Puts a reactor for one point before all others.
    ///
    /// # Panics
    /// As [`Self::on`] does.
    #[track_caller]
    pub fn prepend(&self, point: Point, reactor: Reactor) -> Self {
        self.insert(Some(point), reactor, |chain, reactor| chain.insert(0, reactor))
    }

    /// Has it accept args that read as a `T`. Without this, it refuses any args.
    pub fn takes_args<T: DeserializeOwned>(&self) -> Self {
        self.change(|shared| shared.check_args = Some(reads_as::<T>))
    }

    /// Calls back whenever a profile builds the fake, once for each, with the handle. A fake's
    /// second instance, or one that replaces a crashed one, does not count.
    pub fn on_build(&self, built: impl FnMut(&Handle<'_>) + Send + 'static) -> Self {
        self.change(|shared| shared.on_build.push(Arc::new(Mutex::new(built))))
    }

    #[track_caller]
    fn insert(
        &self,
        point: Option<Point>,
        reactor: Reactor,
        place: fn(&mut Vec<wire::Reactor>, wire::Reactor),
    ) -> Self {
        if let Some(point) = point.filter(|point| !self.points.contains(point)) {
            panic!("the fake {} serves {:?}, and not {point:?}", self.name, self.points);
        }
        self.change(|Shared { reactors, closures, .. }| {
            place(reactors, reactor.into_wire(point, closures));
        })
    }

    fn change(&self, change: impl FnOnce(&mut Shared)) -> Self {
        change(&mut lock(&self.shared));
        self.clone()
    }
}

fn reads_as<T: DeserializeOwned>(args: &Value) -> Result<(), String> {
    let read = serde_path_to_error::deserialize::<_, T>(args);
    read.map(drop).map_err(|why| format!("{why} (want args to be of type {})", type_name::<T>()))
}

/// Its name, so that a profile or configuration can take the fake itself.
impl AsRef<str> for FakePlugin {
    fn as_ref(&self) -> &str {
        &self.name
    }
}

impl fmt::Debug for FakePlugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FakePlugin")
            .field("name", &self.name)
            .field("points", &self.points)
            .finish_non_exhaustive()
    }
}

/// A fake in one host.
#[derive(Debug)]
struct Registered {
    fake: FakePlugin,
    log: Log,
}

impl Script for Registered {
    fn check_args(&self, args: &Value) -> Result<(), String> {
        let check = lock(&self.fake.shared).check_args;
        match (check, args.as_object().and_then(|args| args.keys().next())) {
            (Some(check), _) => check(args),
            (None, Some(key)) => {
                Err(format!("{key}: this fake takes no args; see FakePlugin::takes_args"))
            }
            (None, None) => Ok(()),
        }
    }

    fn built(&self, access: &Access) {
        let callbacks = lock(&self.fake.shared).on_build.clone();
        callbacks.iter().for_each(|built| lock(built)(&Handle::new(access)));
    }

    fn observe(&self, caller: &Caller<'_>, known: &mut Option<usize>) -> Option<wire::Chain> {
        lock(&self.log).push(LoggedAction::new(caller));
        // A chain only grows, so its length is its revision.
        let reactors = &lock(&self.fake.shared).reactors;
        (known.replace(reactors.len()) != Some(reactors.len())).then(|| wire::Chain {
            reactors: reactors.clone(),
            passing: self.fake.passing.iter().map(|point| point.interface().into()).collect(),
        })
    }

    fn call_back(&self, access: &Access, closure: u32, action: &wire::Action) -> wire::Reaction {
        let closure = lock(&self.fake.shared).closures.get(closure as usize).cloned();
        let reaction =
            closure.zip(access.point).map_or(Reaction::NotHandled, |(closure, point)| {
                closure.call(&Action::new(&Handle::new(access), point, action))
            });
        reaction.into_wire()
    }
}

/// For tests.
impl Host {
    /// A new host that also has these fakes.
    ///
    /// # Errors
    /// As for [`Self::new`] and [`Self::register`].
    pub fn with_fakes(fakes: impl IntoIterator<Item = impl Borrow<FakePlugin>>) -> Result<Self> {
        let mut host = Self::new()?;
        fakes.into_iter().try_for_each(|fake| host.register(fake.borrow()).map(drop))?;
        Ok(host)
    }

    /// Registers a fake, for policies and configurations to name. Like a bundled plugin, it has
    /// all grants.
    ///
    /// # Errors
    /// If its name is taken, or is not one that a plugin may have.
    pub fn register(&mut self, fake: &FakePlugin) -> Result<&mut Self> {
        let log = self.action_log().cloned().unwrap_or_default();
        self.add_fake(&fake.name, &fake.points, Arc::new(Registered { fake: fake.clone(), log }))?;
        Ok(self)
    }

    /// Every action that its fakes have seen, in the order in which they began. A clone of a host
    /// that has fakes shares its log.
    pub fn actions(&self) -> Vec<LoggedAction> {
        self.action_log().map(|log| lock(log).clone()).unwrap_or_default()
    }

    /// Like [`Self::actions`], but leaves the log empty for the next run.
    pub fn take_actions(&self) -> Vec<LoggedAction> {
        self.action_log().map(|log| std::mem::take(&mut *lock(log))).unwrap_or_default()
    }

    fn action_log(&self) -> Option<&Log> {
        let script: &dyn Any = self.scripts().next()?;
        script.downcast_ref::<Registered>().map(|registered| &registered.log)
    }
}
