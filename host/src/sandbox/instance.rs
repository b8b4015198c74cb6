//! One instance of a component, in a store of its own, since a trap ends the whole store.

use std::rc::Rc;

use wasmtime::component::InstancePre;
use wasmtime::{Result, Store, UpdateDeadline};

use super::bindings::points;
use super::events::Seen;
use super::state::{Context, State};
use super::{Failure, FailureKind, Point};

macro_rules! exports {
    ($($point:ident => $interface:ident,)* ; $($optional:ident,)*) => {
        /// The exported interfaces that a plugin's descriptor lists, and those that are no points.
        #[derive(Default)]
        pub(super) struct Exports {
            $($interface: Option<points::$interface::Guest>,)*
            $($optional: Option<points::$optional::Guest>,)*
        }

        impl Exports {
            fn new(store: &mut Store<State>, instance: &wasmtime::component::Instance) -> Self {
                let pre = instance.instance_pre(&*store);
                Self {
                    $($optional: points::$optional::GuestIndices::new(&pre)
                        .and_then(|indices| indices.load(&mut *store, instance))
                        .ok(),)*
                    ..Self::default()
                }
            }

            $(pub(super) fn $optional(&self) -> Result<&points::$optional::Guest> {
                self.$optional.as_ref().ok_or_else(|| {
                    let interface = stringify!($optional).replace('_', "-");
                    FailureKind::Invalid.stop(format!("does not export {interface}, as it declares"))
                })
            })*

            /// Fails if the component lacks the interface, or has it with other types.
            fn load(
                &mut self,
                point: Point,
                store: &mut Store<State>,
                instance: &wasmtime::component::Instance,
            ) -> Result<()> {
                let pre = instance.instance_pre(&*store);
                match point {
                    $(Point::$point => {
                        let indices = points::$interface::GuestIndices::new(&pre)?;
                        self.$interface = Some(indices.load(store, instance)?);
                    })*
                }
                Ok(())
            }

            $(pub(super) fn $interface(&self) -> Result<&points::$interface::Guest> {
                self.$interface.as_ref().ok_or_else(|| {
                    FailureKind::Invalid.stop(format!("does not serve {}", Point::$point))
                })
            })*
        }
    };
}

exports! {
    Deschedule => deschedule,
    Balance => balance,
    EvictorFilter => evictor_filter,
    PreEvictionFilter => pre_eviction_filter,
    PreEnqueue => pre_enqueue,
    QueueSort => queue_sort,
    PreFilter => pre_filter,
    PreFilterExtensions => pre_filter_extensions,
    Filter => filter,
    PostFilter => post_filter,
    PreScore => pre_score,
    Score => score,
    Reserve => reserve,
    Permit => permit,
    PreBind => pre_bind,
    Bind => bind,
    PostBind => post_bind,
    ;
    declarations,
    events,
    filter_needs,
}

pub(super) struct Instance {
    store: Store<State>,
    exports: Exports,
    pub seen: Seen,
}

impl Instance {
    /// Instantiates a component and makes the first call into it, all under one deadline.
    pub(super) fn start<T>(
        component: &InstancePre<State>,
        context: Rc<Context>,
        served: &[Point],
        first_call: impl FnOnce(&points::plugin::Guest, &mut Store<State>) -> Result<T>,
    ) -> Result<(Self, T), Failure> {
        let (limits, seen) = (context.limits, Seen::at_start(&context.world.cluster()));
        let mut store = Store::new(component.engine(), State::new(context));
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel(limits.transfer_bytes);
        store.set_max_component_handles(limits.handles);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|store| {
            store.data().check_deadline().map(|()| UpdateDeadline::Continue(1))
        });

        let mut this = Self { store, exports: Exports::default(), seen };
        let (exports, answer) = this.call(None, |_, store| {
            let instance = component.instantiate(&mut *store)?;
            store.data_mut().wasi.started = true;
            let mut exports = Exports::new(store, &instance);
            for point in served {
                exports.load(*point, store, &instance).map_err(|error| {
                    let interface = point.interface();
                    FailureKind::Invalid
                        .stop(format!("lists the point {interface}, but: {error:#}"))
                })?;
            }
            let plugin =
                points::plugin::GuestIndices::new(component)?.load(&mut *store, &instance)?;
            Ok((exports, first_call(&plugin, store)?))
        })?;
        this.exports = exports;
        Ok((this, answer))
    }

    /// After a failure, the instance must not be called again.
    pub(super) fn call<T>(
        &mut self,
        point: Option<Point>,
        call: impl FnOnce(&Exports, &mut Store<State>) -> Result<T>,
    ) -> Result<T, Failure> {
        self.store.data_mut().begin_call(point);
        let answer = call(&self.exports, &mut self.store);
        let state = self.store.data_mut();
        state.end_call();
        answer.map_err(|error| {
            Failure::stopped(&state.context, point, &error, &state.wasi.last_words())
        })
    }
}
