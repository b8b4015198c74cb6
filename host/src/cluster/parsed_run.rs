//! Parses items that follow each other in a dump. This needs no cluster, so many threads do it.

use std::collections::HashMap;

use bytes::Bytes;
use serde::de::IgnoredAny;

use super::object::{ObjectError, Parsed};
use super::siblings::{Pattern, Sibling};
use super::stored_json::StoredJson;
use super::{Builder, Kind};
use crate::InputError;
use crate::input::{Batch, Item, Unread};

/// Pods whose lengths differ by more are hardly siblings, and not worth a pattern.
const SIBLING_BYTES: usize = 48;

/// What an item turns out to be. Only in a folder or an archive may it be anything but an object.
enum Outcome {
    Object(Parsed),
    /// A pod that later ones are compared with.
    Model(Parsed),
    /// Of the last model.
    Sibling(Sibling),
    Unread(Box<Unread>),
    NoObject,
}

/// It keeps none of its batch's text alive.
pub(super) struct ParsedRun(Vec<Outcome>);

struct Model<'a> {
    item: &'a Item,
    pattern: Pattern,
    has_sibling: bool,
}

impl ParsedRun {
    pub(super) fn of(batch: &Batch, items: &[Item]) -> Result<Self, InputError> {
        let are_alike = |a: &Item, b: &Item| {
            a.bytes().abs_diff(b.bytes()) <= SIBLING_BYTES && a.implied == b.implied
        };
        let (mut outcomes, mut model) = (Vec::with_capacity(items.len()), None::<Model>);
        for (place, item) in items.iter().enumerate() {
            let mut near = model.as_mut().filter(|model| are_alike(model.item, item));
            if let Some(model) = &mut near
                && let Some(sibling) = model.pattern.read(batch.json(item))
            {
                model.has_sibling = true;
                outcomes.push(Outcome::Sibling(sibling));
                continue;
            }
            // A StatefulSet's pods are alike in length, and no two are siblings.
            let is_promising = near.is_none_or(|model| model.has_sibling)
                && items.get(place + 1).is_some_and(|next| are_alike(item, next));
            outcomes.push(match parse(batch, item)? {
                Outcome::Object(pod @ Parsed::Pod(_))
                    if is_promising && let Some(pattern) = Pattern::of(batch.json(item)) =>
                {
                    model = Some(Model { item, pattern, has_sibling: false });
                    Outcome::Model(pod)
                }
                other => other,
            });
        }
        StoredJson::compress(outcomes.iter_mut().filter_map(Outcome::detach));
        Ok(Self(outcomes))
    }

    pub(super) fn add_to(self, builder: &mut Builder) {
        let mut model = 0;
        for outcome in self.0 {
            match outcome {
                Outcome::Object(object) => builder.add(object),
                Outcome::Model(pod) => {
                    model = builder.pod_count();
                    builder.add(pod);
                }
                Outcome::Sibling(sibling) => builder.add_sibling(model, sibling),
                Outcome::Unread(unread) => builder.note_unread(*unread),
                Outcome::NoObject => {}
            }
        }
    }
}

impl Outcome {
    /// Gives the JSON to be compressed. A node's is only copied.
    fn detach(&mut self) -> Option<&mut StoredJson> {
        match self {
            Self::Object(Parsed::Node(node)) => {
                *node.json_mut() = Bytes::copy_from_slice(node.json_mut());
                None
            }
            Self::Object(object) | Self::Model(object) => object.stored_json(),
            Self::Sibling(sibling) => Some(&mut sibling.json),
            Self::Unread(_) | Self::NoObject => None,
        }
    }
}

fn parse(batch: &Batch, item: &Item) -> Result<Outcome, InputError> {
    let implied = item.implied.as_deref().map(Kind::from);
    let error = match Parsed::parse(batch.json(item), implied.as_ref()) {
        Ok(object) => return Ok(Outcome::Object(object)),
        Err(error) => error,
    };
    let fault = match (batch.fault_in_text(item), &batch.member, error) {
        (Some(fault), ..) => fault,
        (None, Some(member), _) if !looks_like_object(&batch.json(item)) => {
            let unread = member.failed_collection();
            return Ok(unread.map_or(Outcome::NoObject, |it| Outcome::Unread(Box::new(it))));
        }
        (None, _, error @ ObjectError::NoKind) => {
            batch.error(item, error).help("give it one, such as `kind: Pod`")
        }
        (None, _, error @ ObjectError::Malformed(_)) => return Err(batch.error(item, error)),
    };
    match &batch.member {
        Some(member) => Ok(Outcome::Unread(Box::new(member.unread(fault)))),
        None => Err(fault),
    }
}

fn looks_like_object(json: &[u8]) -> bool {
    let keys = serde_json::from_slice::<HashMap<String, IgnoredAny>>(json).unwrap_or_default();
    ["kind", "metadata", "spec"].into_iter().any(|key| keys.contains_key(key))
}
