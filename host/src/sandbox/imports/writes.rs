//! The WIT's `writes`.

use std::rc::Rc;

use wasmtime::Result;

use crate::cluster::{self, Kind};
use crate::sandbox::bindings::wit::writes::{self as wit, Host};
use crate::sandbox::state::{State, bounded};
use crate::sandbox::writes::Place;
use crate::sandbox::{EventType, FailureKind, Grant, Outgoing, Point, Scheduling};

const MOST_IN_A_CALL: usize = 1000;
/// The API server's bound on a pod's annotations, which does for a status too.
const MOST_BYTES: usize = 256 << 10;

type Written = Result<Result<(), String>>;

fn grant_for(kind: &str) -> Result<Grant, String> {
    format!("write:{kind}").parse().map_err(|_| "a kind is written like Widget.example.com".into())
}

impl State {
    pub(super) fn begin_write(&mut self) -> Result<Option<Rc<dyn Scheduling>>> {
        self.writes_in_call += 1;
        if self.writes_in_call > MOST_IN_A_CALL {
            let message = format!("wrote more than {MOST_IN_A_CALL} times in one call");
            return Err(FailureKind::Flood.stop(message));
        }
        self.scheduling()
    }

    /// Runs a write that has its grant. That gives where it went, what it was, and by how many
    /// bytes the cluster grew.
    fn granted_write(
        &mut self,
        kind: &str,
        write: impl FnOnce(&Self, &Rc<dyn Scheduling>) -> Result<(Place, String, usize), String>,
    ) -> Written {
        let scheduling = self.begin_write()?;
        let written = grant_for(kind).and_then(|grant| self.require(&grant)).and_then(|()| {
            let scheduling = scheduling.filter(|_| self.point.is_some());
            write(self, &scheduling.ok_or("only a scheduler's extension point may write")?)
        });
        let (place, content, growth) = match written {
            Ok(written) => written,
            Err(why) => return Ok(Err(why)),
        };
        let writes = &mut self.context.account.borrow_mut().writes;
        writes.record(place, content);
        writes.bytes += growth;
        let limit = self.context.limits.memory_bytes;
        if writes.bytes > limit {
            let message = format!("wrote more than {limit} bytes in all (the limit memory)");
            return Err(FailureKind::Memory.stop(message));
        }
        Ok(Ok(()))
    }
}

impl Host for State {
    fn may_write(&mut self, kind: String) -> Result<bool> {
        self.enter()?;
        Ok(grant_for(&kind).is_ok_and(|grant| self.context.has(&grant)))
    }

    fn annotate(&mut self, key: String, value: String) -> Written {
        self.granted_write("Pod", |state, scheduling| {
            use Point::{Bind, Permit, PreBind, Reserve};
            let is_placing = matches!(state.point, Some(Reserve | Permit | PreBind | Bind));
            let pod = (scheduling.subject().filter(|_| is_placing))
                .ok_or("a pod can be annotated only from Reserve to Bind")?;
            if !cluster::is_label_key(&key) {
                return Err(bounded(format!("{key:?} is not a key such as example.com/device")));
            }
            let mut cluster = state.context.world.cluster_mut();
            let annotations = cluster.pod_record(pod).current_annotations().with(&key, &value);
            let bytes = annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
            if bytes > MOST_BYTES {
                return Err(format!("a pod's annotations may have at most {MOST_BYTES} bytes"));
            }
            cluster.annotate(pod, Some(annotations));
            let content = format!("{key}={value}");
            Ok((Place::Annotation(pod, key), content, bytes))
        })
    }

    fn set_status(
        &mut self,
        kind: String,
        namespace: String,
        name: String,
        status: String,
    ) -> Written {
        self.granted_write(&kind, |state, scheduling| {
            if status.len() > MOST_BYTES {
                return Err(format!("a status may have at most {MOST_BYTES} bytes"));
            }
            let parsed = serde_json::from_str(&status)
                .map_err(|why| bounded(format!("the status is not a JSON object: {why}")))?;
            let kind = Kind::from(&*kind);
            let growth = state
                .context
                .world
                .cluster_mut()
                .set_status_of(&kind, &namespace, &name, parsed)?;
            scheduling.notice_write();
            state.context.world.post(|| {
                let (namespace, name) = (namespace.clone(), name.clone());
                let status = serde_json::from_str(&status).unwrap_or_default();
                Outgoing::Status { kind: kind.clone(), namespace, name, status }
            });
            let slash = if namespace.is_empty() { "" } else { "/" };
            let object = format!("{} {namespace}{slash}{name}", kind.name());
            // The journal of changes grows by the name.
            let growth = growth + object.len();
            Ok((Place::Status(object), status, growth))
        })
    }

    fn record_event(
        &mut self,
        pod: u32,
        event_type: wit::EventType,
        reason: String,
        message: String,
    ) -> Written {
        let pod = self.pod(pod)?;
        self.granted_write("Event", |state, _| {
            let kind = match event_type {
                wit::EventType::Normal => EventType::Normal,
                wit::EventType::Warning => EventType::Warning,
            };
            let content = bounded(format!("{kind:?} {reason}: {message}"));
            state.context.world.post(|| Outgoing::Event {
                pod,
                kind,
                reason: bounded(reason),
                message: bounded(message),
            });
            Ok((Place::Event(pod, content.clone()), content, 0))
        })
    }
}
