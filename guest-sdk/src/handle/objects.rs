//! Whole objects of any kind.

use std::fmt;
use std::rc::Rc;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::copies::{Copy, copy_of};
use crate::bindings::objects;
use crate::{Handle, Pod, Selector, json};

/// Why there is no answer, which is not the same as there being no such object.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadError {
    /// The kind of reason.
    pub cause: ReadCause,
    /// The reason in words. For a missing grant, it names the flag that gives it.
    pub message: String,
}

/// The kinds of [`ReadError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReadCause {
    /// The plugin lacks the grant `read:KIND`.
    Denied,
    /// The dump has no object of this kind, so nothing is known about it.
    NotInDump,
    /// The object does not fit the type that it was to be decoded as.
    Undecodable,
    /// The question was malformed, or failed for a cause that this version does not know.
    Invalid,
}

#[doc(hidden)]
impl From<objects::ReadError> for ReadError {
    fn from(error: objects::ReadError) -> Self {
        let cause = match error.cause.as_str() {
            "denied" => ReadCause::Denied,
            "not-in-dump" => ReadCause::NotInDump,
            _ => ReadCause::Invalid,
        };
        Self { cause, message: error.message }
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ReadError {}

/// A fault names the object and its key.
pub(crate) fn decode_object<T: DeserializeOwned>(kind: &str, text: &str) -> Result<T, ReadError> {
    json::decode(text).map_err(|fault| undecodable(kind, text, &fault))
}

#[cold]
fn undecodable(kind: &str, text: &str, fault: &json::Fault) -> ReadError {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Named {
        metadata: Name,
    }

    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Name {
        namespace: String,
        name: String,
    }

    let Name { namespace, name } = json::decode::<Named>(text).unwrap_or_default().metadata;
    let slash = if namespace.is_empty() { "" } else { "/" };
    let message = format!("{kind} {namespace}{slash}{name}: {fault}");
    ReadError { cause: ReadCause::Undecodable, message }
}

fn copy_by_name(kind: &str, namespace: &str, name: &str) -> Result<Rc<Copy>, ReadError> {
    copy_of(kind, ["/", namespace, "/", name].concat(), &|| {
        objects::find_object(kind, namespace, name)
    })
}

/// Objects of other kinds. A kind is named `Kind`, or `Kind.group` to tell apart kinds of one name,
/// and needs the grant `read:KIND`.
impl Handle {
    /// One object by name, if there is one. The namespace is empty for a kind that has none. It is
    /// fetched and decoded once, until it changes.
    pub fn object<T: DeserializeOwned + 'static>(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Rc<T>>, ReadError> {
        let decode = |text: &str| decode_object(kind, text).map(Rc::new);
        copy_by_name(kind, namespace, name)?.decoded(|text| text.map(decode).transpose())
    }

    /// The objects that match, in one namespace or in all, ordered by namespace and name. They are
    /// fetched and decoded once, until one of them changes.
    pub fn objects<T: DeserializeOwned + 'static>(
        &self,
        kind: &str,
        namespace: Option<&str>,
        selector: &Selector,
    ) -> Result<Rc<[T]>, ReadError> {
        let list = || {
            let texts = objects::list_objects(kind, namespace, selector.as_str())?;
            // No JSON has a NUL in it.
            Ok(Some(texts.join("\0")))
        };
        let copy = copy_of(kind, format!("{namespace:?} {}", selector.as_str()), &list)?;
        copy.decoded(|texts| {
            texts
                .unwrap_or_default()
                .split_terminator('\0')
                .map(|it| decode_object(kind, it))
                .collect()
        })
    }

    /// Like [`object`](Self::object), for a value of your own, which is decoded each time.
    pub fn find_object<T: DeserializeOwned>(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<T>, ReadError> {
        copy_by_name(kind, namespace, name)?
            .text
            .as_deref()
            .map(|it| decode_object(kind, it))
            .transpose()
    }

    /// The Services whose selector matches the pod, ordered by name. Needs the grant `read:Service`.
    pub fn services_of<T: DeserializeOwned>(&self, pod: Pod) -> Result<Vec<T>, ReadError> {
        objects::services_of(pod.id())?.iter().map(|text| decode_object("Service", text)).collect()
    }

    /// Whether an object that is not found may exist all the same: the dump does not cover its kind,
    /// or it is a claim that a pod on a node has.
    pub fn dump_lacks(&self, kind: &str, namespace: &str, name: &str) -> bool {
        objects::dump_lacks(kind, namespace, name)
    }

    /// Whether the dump lacks any claim of this kind that a pod on a node has.
    pub fn dump_lacks_any(&self, kind: &str) -> bool {
        objects::dump_lacks_any(kind)
    }

    /// Like [`objects`](Self::objects), for values of your own, which are fetched each time.
    pub fn list_objects<T: DeserializeOwned>(
        &self,
        kind: &str,
        namespace: Option<&str>,
        selector: &Selector,
    ) -> Result<Vec<T>, ReadError> {
        let texts = objects::list_objects(kind, namespace, selector.as_str())?;
        texts.iter().map(|text| decode_object(kind, text)).collect()
    }
}
