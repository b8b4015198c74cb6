//! One configured plugin, with the instances that serve it.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use serde_json::Value;
use wasmtime::Store;

use super::instance::{Exports, Instance};
use super::script::Scripted;
use super::state::{Context, State};
use super::{
    Declarations, Failure, FailureKind, Plugin, PluginTimings, PluginUsage, Point, Services, Trust,
    World,
};
use crate::InputError;
use crate::input::Document;
use crate::text::{Misspelling, shorten};

/// How a framework configures a plugin.
pub(crate) struct Setup {
    pub world: Rc<World>,
    pub services: Services,
    pub profile: String,
    /// Unique in the run.
    pub instance_id: String,
    /// As the policy or configuration has them. Null stands for none.
    pub args: Value,
    /// How often a new instance may take the place of one that failed. After that, every call
    /// gives the last failure at once.
    pub restarts: u32,
}

/// A plugin's objection to its args, which is a fault in the policy or configuration.
#[derive(Debug)]
pub(crate) struct BadArgs(pub String);

/// A plugin ready to be called. It stays on the guest thread that started it.
pub(crate) struct Runner {
    plugin: Plugin,
    context: Rc<Context>,
    profile: String,
    args: Value,
    /// A call takes its instance out of here, so a call from within it gets another.
    #[expect(clippy::vec_box, reason = "an instance is large, and moves twice with each call")]
    idle: RefCell<Vec<Box<Instance>>>,
    restarts: Cell<u32>,
    fatal: RefCell<Option<Failure>>,
}

impl Runner {
    /// A plugin that crashes as it starts still gives a runner, with a [`Self::fatal_failure`].
    pub(crate) fn start(plugin: &Plugin, setup: Setup) -> Result<Self, BadArgs> {
        let mut args = match setup.args {
            Value::Null => serde_json::Map::new(),
            Value::Object(args) => args,
            _ => return Err(BadArgs("args must be an object of keys and values".into())),
        };
        args.remove("apiVersion");
        args.remove("kind");
        let starts_late = plugin.starts_late && args.is_empty();
        let runner = Self {
            plugin: plugin.clone(),
            context: Rc::new(Context {
                name: plugin.name().into(),
                instance_id: setup.instance_id,
                world: setup.world,
                services: setup.services,
                trust: plugin.trust,
                limits: plugin.limits,
                grants: plugin.grants.clone(),
                account: RefCell::default(),
                scripted: (plugin.script.clone())
                    .map(|script| Scripted { script, args: OnceCell::new() }),
            }),
            profile: setup.profile,
            args: args.into(),
            idle: RefCell::default(),
            restarts: Cell::new(setup.restarts),
            fatal: RefCell::default(),
        };
        if starts_late {
            return Ok(runner);
        }
        match runner.create() {
            Ok(instance) => runner.idle.borrow_mut().push(instance),
            Err(failure) if failure.kind == FailureKind::Error => {
                return Err(BadArgs(failure.message));
            }
            Err(failure) => *runner.fatal.borrow_mut() = Some(failure),
        }
        Ok(runner)
    }

    pub(crate) fn plugin(&self) -> &Plugin {
        &self.plugin
    }

    pub(crate) fn name(&self) -> &str {
        self.plugin.name()
    }

    pub(crate) fn declarations(&self) -> &Declarations {
        &self.plugin.descriptor.declarations
    }

    /// The failure after which the plugin is no longer called, if there has been one.
    pub(crate) fn fatal_failure(&self) -> Option<Failure> {
        self.fatal.borrow().clone()
    }

    /// Lets the next call start a new instance, which is told of the whole cluster.
    pub(crate) fn revive(&self) {
        self.fatal.take();
    }

    /// Frees the memory of a plugin that has had its last call.
    pub(crate) fn end_instances(&self) {
        self.idle.take();
    }

    /// Of the limits that count all of its calls, the one that it is nearest to.
    pub(crate) fn share_of_totals_used(&self) -> f64 {
        let (account, limits) = (self.context.account.borrow(), self.plugin.limits);
        account
            .time
            .div_duration_f64(limits.total_time)
            .max(account.writes.bytes as f64 / limits.memory_bytes as f64)
    }

    /// What it tried and was refused, though it went on. A report lists these among its failures.
    pub(crate) fn denials(&self) -> Vec<Failure> {
        self.context.account.borrow().denials.clone()
    }

    /// If not, time alone cannot change its answers.
    pub(crate) fn reads_clock(&self) -> bool {
        self.context.account.borrow().reads_clock
    }

    /// If not, no plugin's write can change its answers.
    pub(crate) fn reads_custom_resources(&self) -> bool {
        self.context.account.borrow().reads_custom_resources
    }

    pub(crate) fn usage(&self) -> PluginUsage {
        let cluster = self.context.world.cluster();
        let (plugin, account) = (&self.plugin, self.context.account.borrow());
        PluginUsage {
            plugin: self.name().into(),
            profile: self.profile.clone(),
            file: (plugin.trust == Trust::Untrusted).then(|| plugin.component.file().into()),
            digest: plugin.component.digest().into(),
            args: self.args.clone(),
            grants: plugin.grants.clone(),
            limits: plugin.limits,
            calls: account.calls,
            handle_calls: account.handle_calls,
            memory_bytes: account.memory_bytes,
            logs: account.logs.clone(),
            dropped_log_bytes: account.dropped_log_bytes,
            missing_kinds: account.missing_kinds.iter().cloned().collect(),
            writes: account.writes.list(&cluster),
            dropped_writes: account.writes.dropped,
            keyed_fields: account.keyed_fields.clone(),
            uses_randomness: account.uses_randomness,
            advice: account.lookups.advice(account.calls, cluster.node_count()),
            timings: PluginTimings {
                total_seconds: account.time.as_secs_f64(),
                longest_call_seconds: account.longest_call.as_secs_f64(),
            },
        }
    }

    fn create(&self) -> Result<Box<Instance>, Failure> {
        let (instance, built) = Instance::start(
            self.plugin.component.linked(),
            Rc::clone(&self.context),
            &self.plugin.descriptor.points,
            |guest, store| {
                guest.call_create(store, self.plugin.name_in_component(), &self.args.to_string())
            },
        )?;
        built.map(|()| Box::new(instance)).map_err(|message| self.error(None, message))
    }

    /// Makes a call. A trap, or an error from checking the answer, ends the instance.
    pub(super) fn call<T>(
        &self,
        point: Point,
        call: impl FnOnce(&Exports, &mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, Failure> {
        if let Some(failure) = &*self.fatal.borrow() {
            return Err(failure.clone());
        }
        let watches = &self.declarations().watches;
        let idle = self.idle.borrow_mut().pop();
        let idle = idle.filter(|it| !it.seen.is_outdated(&self.context.world.cluster(), watches));
        let answer = idle.map_or_else(|| self.create(), Ok).and_then(|mut instance| {
            if !watches.is_empty() {
                instance.catch_up(&self.context, watches, point)?;
            }
            let answer = instance.call(Some(point), call)?;
            self.idle.borrow_mut().push(instance);
            Ok(answer)
        });
        answer.inspect_err(|failure| match self.restarts.get().checked_sub(1) {
            Some(left) => self.restarts.set(left),
            None => *self.fatal.borrow_mut() = Some(failure.clone()),
        })
    }

    /// The failure for an error that the plugin returned.
    pub(super) fn error(&self, point: impl Into<Option<Point>>, message: String) -> Failure {
        Failure::new(self.name(), point, FailureKind::Error, message)
    }
}

impl BadArgs {
    /// An error at the args in a file, or at the very key if the message starts with its path.
    pub(crate) fn into_error(self, args: &Document, profile: &str, plugin: &str) -> InputError {
        let path = self.0.split_once(": ").map_or("", |(path, _)| path);
        let steps = path.split(['.', '[', ']']).filter(|step| !step.is_empty());
        let (wrong, meant) =
            Misspelling::in_message(&self.0).map(|it| (it.wrong, it.meant)).unzip();
        let place = steps.chain(wrong).fold(args.clone(), |outer, step| {
            let inner = step.parse().map_or_else(|_| outer.get(step), |index| outer.index(index));
            if inner.value().is_null() { outer } else { inner }
        });
        let error = InputError::new(args.file(), shorten(self.0.clone(), 1000))
            .at(format_args!("line {}", place.line()))
            .at(format_args!("profile {profile:?}, args of {plugin}"));
        match meant.flatten() {
            Some(meant) => error.help(format_args!("did you mean `{meant}`?")),
            None => error,
        }
    }
}
