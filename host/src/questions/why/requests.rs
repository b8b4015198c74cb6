//! How far a pod's requests have to fall, and the patch that lowers them.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};

use super::needs::CONTAINER_LISTS;
use crate::admission::json::{items, text};
use crate::cluster::{Quantity, Resource};
use crate::simulation::merge;

pub(super) type Amounts = BTreeMap<Resource, i64>;

const MEBIBYTE: i64 = 1 << 20;

/// How many such pods a node has room for.
pub(super) fn capacity(free: &Amounts, requests: &Amounts) -> usize {
    let each = requests.iter().filter(|(_, amount)| **amount > 0);
    let pods = each.map(|(resource, amount)| free.get(resource).map_or(0, |free| free / amount));
    pods.min().map_or(usize::MAX, |pods| pods.max(0) as usize)
}

/// The largest number up to `most` that passes, given that all below it do.
fn largest(most: i64, passes: impl Fn(i64) -> bool) -> i64 {
    let (mut low, mut high) = (0, most);
    while low < high {
        let middle = high - (high - low) / 2;
        if passes(middle) { low = middle } else { high = middle - 1 }
    }
    low
}

fn share(amount: i64, part: i64, whole: i64) -> i64 {
    (i128::from(amount) * i128::from(part) / i128::from(whole.max(1))) as i64
}

/// Nobody writes memory to the byte.
fn rounded(resource: &Resource, amount: i64) -> i64 {
    if *resource != Resource::Cpu && amount > MEBIBYTE {
        amount - amount % MEBIBYTE
    } else {
        amount
    }
}

/// The highest requests that are enough, with only these resources lowered and none to nothing.
pub(super) fn lowered(
    requests: &Amounts,
    resources: &[&Resource],
    is_enough: impl Fn(&Amounts) -> bool,
) -> Option<Amounts> {
    const STEPS: i64 = 1 << 20;
    let scaled = |part| {
        let mut scaled = requests.clone();
        scaled.extend(
            resources
                .iter()
                .map(|it| (Resource::clone(it), share(requests[*it], part, STEPS).max(1))),
        );
        scaled
    };
    // All fall together until that is enough, and then each rises again as far as it can.
    let mut lowered =
        Some(scaled(largest(STEPS, |part| is_enough(&scaled(part))))).filter(&is_enough)?;
    for &resource in resources {
        let with =
            |amount| lowered.clone().into_iter().chain([(resource.clone(), amount)]).collect();
        let highest = largest(requests[resource], |amount| is_enough(&with(amount)));
        lowered = with(rounded(resource, highest));
    }
    Some(lowered)
}

fn request_of(owner: &Value, resource: &Resource) -> Option<i64> {
    let written =
        ["requests", "limits"].iter().find_map(|it| owner["resources"][it].get(resource.name()))?;
    let written = written.as_str().map_or_else(|| written.to_string(), String::from);
    Some(resource.amount(written.parse::<Quantity>().ok()?))
}

fn setting(resource: &Resource, amount: i64) -> Value {
    let amounts =
        json!({resource.name(): resource.quantity(rounded(resource, amount)).to_string()});
    // Only these may have a limit above their request.
    let may_burst = matches!(resource.name(), "cpu" | "memory" | "ephemeral-storage");
    match may_burst {
        true => json!({"resources": {"requests": amounts}}),
        false => json!({"resources": {"requests": amounts, "limits": amounts}}),
    }
}

/// The patch after which a pod with this spec requests `to` of a resource. The cut is shared among
/// the containers that its template has, and not those that a webhook adds.
pub(super) fn patch(spec: &Value, template: &Value, resource: &Resource, to: i64) -> Option<Value> {
    let overhead = json!({"resources": {"requests": spec["overhead"]}});
    let to = to - request_of(&overhead, resource).unwrap_or_default();
    let containers =
        CONTAINER_LISTS.into_iter().flat_map(|list| items(&spec[list]).map(move |it| (list, it)));
    let containers = containers
        .filter_map(|(list, it)| Some((list, it, request_of(it, resource)?)))
        .collect_vec();
    let runs_along =
        |list: &str, it: &Value| list == "containers" || it["restartPolicy"] == "Always";
    let is_own =
        |list: &str, it: &Value| items(&template[list]).any(|own| own["name"] == it["name"]);
    let (mut own, mut others) = (0_i64, 0_i64);
    for (list, container, amount) in containers.iter().filter(|(list, it, _)| runs_along(list, it))
    {
        let sum = if is_own(list, container) { &mut own } else { &mut others };
        *sum = sum.saturating_add(*amount);
    }
    let left = Some(to - others).filter(|left| *left > 0)?;
    let mut patch = json!({"containers": [], "initContainers": []});
    for (list, container, amount) in containers.into_iter().filter(|(list, it, _)| is_own(list, it))
    {
        let lower = if runs_along(list, container) { share(amount, left, own) } else { left };
        if lower < amount {
            let mut change = setting(resource, lower);
            change["name"] = text(&container["name"]).into();
            merge(&mut patch, &json!({list: [change]}));
        }
    }
    patch.as_object_mut()?.retain(|_, list| list.get(0).is_some());
    if request_of(spec, resource).is_some_and(|amount| amount > to) {
        merge(&mut patch, &setting(resource, to));
    }
    Some(patch)
}
