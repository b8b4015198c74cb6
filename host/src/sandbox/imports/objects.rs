//! The WIT's `objects`.

use bytes::Bytes;
use wasmtime::Result;

use crate::cluster::Kind;
use crate::sandbox::bindings::wit::objects::{Host, ReadError};
use crate::sandbox::lookups::Lookup;
use crate::sandbox::state::State;
use crate::sandbox::{FailureKind, Grant};

type Read<T> = Result<Result<T, ReadError>>;

fn error(cause: &str, message: String) -> ReadError {
    ReadError { cause: cause.into(), message }
}

fn text(json: &Bytes) -> String {
    String::from_utf8_lossy(json).into()
}

impl State {
    fn granted(&self, kind: &str) -> Result<Kind, ReadError> {
        let grant = format!("read:{kind}").parse::<Grant>().ok();
        let Some((grant, kind)) = grant.as_ref().and_then(|grant| Some((grant, grant.kind()?)))
        else {
            return Err(error(
                "invalid",
                "a kind is written like Pod or Widget.example.com".into(),
            ));
        };
        self.require(grant).map_err(|message| error("denied", message))?;
        Ok(kind.clone())
    }

    /// The grant comes first, so that a plugin without it cannot learn what the dump holds.
    fn readable(&self, kind: &str) -> Result<Kind, ReadError> {
        let kind = self.granted(kind)?;
        self.context.account.borrow_mut().reads_custom_resources |= !kind.is_built_in();
        if !self.cluster().has_kind(&kind) {
            self.context.account.borrow_mut().miss(kind.to_string());
            return Err(error("not-in-dump", format!("the dump does not cover {kind}")));
        }
        Ok(kind)
    }

    /// The host would copy the whole list before the guest found that it has no room for it.
    fn listed(&self, kind: &Kind, objects: impl Iterator<Item = Bytes>) -> Read<Vec<String>> {
        let (mut bytes, limit) = (0, self.context.limits.memory_bytes);
        let texts = objects.map(|json| {
            bytes += json.len();
            (bytes <= limit).then(|| text(&json)).ok_or_else(|| {
                FailureKind::Memory.stop(format!(
                    "listed more than {limit} bytes of {kind} objects (the limit memory)"
                ))
            })
        });
        texts.collect::<Result<_>>().map(Ok)
    }
}

impl Host for State {
    fn pod_object(&mut self, pod: u32) -> Read<String> {
        self.count(Lookup::Object);
        self.enter()?;
        let pod = self.pod(pod)?;
        Ok(self.readable("Pod").map(|_| text(&self.cluster().pod_json(pod))))
    }

    fn node_object(&mut self, node: u32) -> Read<String> {
        self.count(Lookup::Object);
        self.enter()?;
        let node = self.node(node)?;
        Ok(self.readable("Node").map(|_| text(&self.cluster().node_record(node).json)))
    }

    fn objects_revision(&mut self, kind: String) -> Read<u64> {
        self.enter()?;
        Ok(self.readable(&kind).map(|kind| self.cluster().revision_of(&kind)))
    }

    fn find_object(
        &mut self,
        kind: String,
        namespace: String,
        name: String,
    ) -> Read<Option<String>> {
        self.count(Lookup::Object);
        self.enter()?;
        let get = |kind| self.cluster().find_object(&kind, &namespace, &name);
        Ok(self.readable(&kind).map(|kind| get(kind).as_ref().map(text)))
    }

    fn dump_lacks(&mut self, kind: String, namespace: String, name: String) -> Result<bool> {
        self.enter()?;
        Ok(self.granted(&kind).is_ok_and(|kind| self.cluster().may_lack(&kind, &namespace, &name)))
    }

    fn dump_lacks_any(&mut self, kind: String) -> Result<bool> {
        self.enter()?;
        Ok(self.granted(&kind).is_ok_and(|kind| self.cluster().lacks_any(&kind)))
    }

    fn services_of(&mut self, pod: u32) -> Read<Vec<String>> {
        self.count(Lookup::Object);
        self.enter()?;
        let pod = self.pod(pod)?;
        match self.readable("Service") {
            Ok(kind) => self.listed(&kind, self.cluster().services_of(pod).cloned()),
            Err(error) => Ok(Err(error)),
        }
    }

    fn list_objects(
        &mut self,
        kind: String,
        namespace: Option<String>,
        selector: String,
    ) -> Read<Vec<String>> {
        self.count(Lookup::Object);
        self.enter()?;
        let selector = self.selector(selector).map_err(|message| error("invalid", message));
        match self.readable(&kind).and_then(|kind| Ok((kind, selector?))) {
            Ok((kind, selector)) => self
                .listed(&kind, self.cluster().list_objects(&kind, namespace.as_deref(), &selector)),
            Err(error) => Ok(Err(error)),
        }
    }
}
