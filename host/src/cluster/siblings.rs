//! Reads a pod by comparing its text with that of another pod of its workload.
//!
//! Most pods of a dump differ from the one before only in some strings: their names, times and
//! addresses. Such a *sibling* needs no parsing. Any other difference means that it is parsed.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use serde::de::IgnoredAny;

use super::manifest::manifest;
use super::stored_json::StoredJson;
use super::{PodRecord, Time};

type Text<'a> = Option<&'a str>;

manifest! {
    /// The strings in which siblings may differ. Whatever a record takes from one of them needs a
    /// [`Field`].
    struct Pod<'a> {
        #[serde(borrow)]
        metadata: Metadata<'a>,
        #[serde(borrow)]
        spec: Spec<'a>,
        #[serde(borrow)]
        status: Status<'a>,
    }

    struct Metadata<'a> {
        name: &'a str,
        uid: &'a str,
        resource_version: Text<'a>,
        creation_timestamp: Text<'a>,
        #[serde(borrow)]
        managed_fields: Vec<ManagedFields<'a>>,
    }

    struct ManagedFields<'a> {
        #[serde(borrow)]
        time: Text<'a>,
    }

    struct Spec<'a> {
        node_name: &'a str,
        #[serde(borrow)]
        containers: Vec<Container<'a>>,
        #[serde(borrow)]
        init_containers: Vec<Container<'a>>,
        #[serde(borrow)]
        volumes: Vec<Volume<'a>>,
    }

    /// Its spec or its status.
    struct Container<'a> {
        #[serde(borrow, rename = "containerID")]
        container_id: Text<'a>,
        #[serde(borrow, rename = "imageID")]
        image_id: Text<'a>,
        #[serde(borrow)]
        volume_mounts: Vec<Volume<'a>>,
        #[serde(borrow)]
        state: State<'a>,
        #[serde(borrow)]
        last_state: State<'a>,
    }

    /// Or a mount of one.
    struct Volume<'a> {
        #[serde(borrow)]
        name: Text<'a>,
        ephemeral: Option<IgnoredAny>,
    }

    struct State<'a> {
        #[serde(borrow)]
        running: Run<'a>,
        #[serde(borrow)]
        terminated: Run<'a>,
    }

    struct Run<'a> {
        #[serde(borrow, rename = "containerID")]
        container_id: Text<'a>,
        #[serde(borrow)]
        started_at: Text<'a>,
        #[serde(borrow)]
        finished_at: Text<'a>,
    }

    struct Status<'a> {
        #[serde(borrow)]
        start_time: Text<'a>,
        #[serde(borrow, rename = "hostIP")]
        host_ip: Text<'a>,
        #[serde(borrow, rename = "podIP")]
        pod_ip: Text<'a>,
        #[serde(borrow, rename = "hostIPs")]
        host_ips: Vec<Address<'a>>,
        #[serde(borrow, rename = "podIPs")]
        pod_ips: Vec<Address<'a>>,
        #[serde(borrow)]
        conditions: Vec<Condition<'a>>,
        #[serde(borrow)]
        container_statuses: Vec<Container<'a>>,
        #[serde(borrow)]
        init_container_statuses: Vec<Container<'a>>,
    }

    struct Address<'a> {
        #[serde(borrow)]
        ip: Text<'a>,
    }

    struct Condition<'a> {
        #[serde(rename = "type")]
        kind: &'a str,
        last_transition_time: Text<'a>,
    }
}

/// What a string is to a record.
#[derive(Clone, Copy)]
enum Field {
    Name,
    Uid,
    NodeName,
    Created,
    Started,
    ReadySince,
    /// It only has to be a time.
    OtherTime,
    Unread,
}

impl<'a> Pod<'a> {
    fn fields(&self) -> Vec<(Text<'a>, Field)> {
        let Self { metadata, spec, status } = self;
        let ready = status.conditions.iter().position(|it| it.kind == "Ready");
        let conditions = status.conditions.iter().enumerate().map(|(place, it)| {
            let field = if Some(place) == ready { Field::ReadySince } else { Field::OtherTime };
            (it.last_transition_time, field)
        });
        let mut unread = vec![metadata.resource_version, status.host_ip, status.pod_ip];
        unread.extend(metadata.managed_fields.iter().map(|it| it.time));
        unread.extend(status.host_ips.iter().chain(&status.pod_ips).map(|it| it.ip));
        // An ephemeral volume's claim is named after it.
        unread.extend(spec.volumes.iter().filter(|it| it.ephemeral.is_none()).map(|it| it.name));
        let statuses = status.container_statuses.iter().chain(&status.init_container_statuses);
        for container in spec.containers.iter().chain(&spec.init_containers).chain(statuses) {
            unread.extend([container.container_id, container.image_id]);
            unread.extend(container.volume_mounts.iter().map(|it| it.name));
            for State { running, terminated } in [&container.state, &container.last_state] {
                for run in [running, terminated] {
                    unread.extend([run.container_id, run.started_at, run.finished_at]);
                }
            }
        }
        let read = [
            (Some(metadata.name), Field::Name),
            (Some(metadata.uid), Field::Uid),
            (Some(spec.node_name).filter(|it| !it.is_empty()), Field::NodeName),
            (metadata.creation_timestamp, Field::Created),
            (status.start_time, Field::Started),
        ];
        let unread = unread.into_iter().map(|text| (text, Field::Unread));
        read.into_iter().chain(conditions).chain(unread).collect()
    }
}

/// The text of a pod that has been parsed, with the places in which a sibling may differ.
pub(super) struct Pattern {
    json: Bytes,
    /// In order, and without the quotes.
    strings: Vec<(Range<usize>, Field)>,
}

/// All that a pod does not have in common with its pattern's.
pub(super) struct Sibling {
    pub json: StoredJson,
    pub node_name: String,
    name: Arc<str>,
    uid: Arc<str>,
    created: Option<Time>,
    started: Option<Time>,
    ready_since: Option<Time>,
}

impl Pattern {
    /// None for a pod without a uid, which is then made from its name, or with unusual text.
    pub(super) fn of(json: Bytes) -> Option<Self> {
        let text = str::from_utf8(&json).ok()?;
        let pod =
            serde_json::from_str::<Pod>(text).ok().filter(|it| !it.metadata.uid.is_empty())?;
        let mut strings = Vec::new();
        for (string, field) in pod.fields() {
            let Some(string) = string else { continue };
            let start = string.as_ptr().addr().checked_sub(text.as_ptr().addr())?;
            // serde would also read a struct from a list, in which no key says what is what.
            text.get(..start)?.strip_suffix("\":\"")?;
            strings.push((start..start + string.len(), field));
        }
        strings.sort_unstable_by_key(|(range, _)| range.start);
        Some(Self { json, strings })
    }

    pub(super) fn read(&self, json: Bytes) -> Option<Sibling> {
        let (mut rest, mut compared) = (&json[..], 0);
        let [mut name, mut uid, mut node_name] = [""; 3];
        let [mut created, mut started, mut ready_since] = [None; 3];
        for (range, field) in &self.strings {
            rest = rest.strip_prefix(&self.json[compared..range.start])?;
            let string = rest.split_off(..memchr::memchr(b'"', rest)?)?;
            compared = range.end;
            if !string.iter().fold(true, |all, it| all & matches!(it, b' '..=b'[' | b']'..=b'~')) {
                return None;
            }
            let text = || str::from_utf8(string).ok().filter(|it| !it.is_empty());
            let time = || text()?.parse::<Time>().ok();
            match field {
                Field::Name => name = text()?,
                Field::Uid => uid = text()?,
                Field::NodeName => node_name = text()?,
                Field::Created => created = Some(time()?),
                Field::Started => started = Some(time()?),
                Field::ReadySince => ready_since = Some(time()?),
                Field::OtherTime => _ = time()?,
                Field::Unread => {}
            }
        }
        (*rest == self.json[compared..]).then_some(())?;
        let (name, uid, node_name) = (name.into(), uid.into(), node_name.into());
        let json = StoredJson::Plain(json);
        Some(Sibling { json, node_name, name, uid, created, started, ready_since })
    }
}

impl Sibling {
    /// `model` is the record of the pattern's pod.
    pub(super) fn into_record(self, model: &PodRecord) -> (PodRecord, String) {
        let Self { json, node_name, name, uid, created, started, ready_since } = self;
        let mut record = PodRecord { manifest: json, name, uid, created, ..model.clone() };
        (record.status.started, record.status.ready_since) = (started, ready_since);
        (record, node_name)
    }
}
