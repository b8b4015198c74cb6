//! NodeAffinity's args. Unlike a pod's terms, these are refused if misspelt or invalid.

use kubetrial_guest::Requirement;
use kubetrial_guest::prelude::*;
use kubetrial_guest::values::NodeSelectorTerm;

use super::nodes_of;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    /// Node affinity that every pod of the profile has on top of its own.
    added_affinity: Added,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Added {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<Required>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    preferred: Vec<Preferred>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Required {
    node_selector_terms: Vec<Term>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Preferred {
    weight: i32,
    preference: Term,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Term {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

impl Args {
    /// The nodes that the added affinity allows.
    pub fn allowed(&self, handle: &Handle) -> Result<NodeSet> {
        let Some(required) = &self.added_affinity.required else { return Ok(handle.all_nodes()) };
        let mut allowed = NodeSet::new();
        for (place, term) in required.node_selector_terms.iter().enumerate() {
            let key = format!(
                "addedAffinity.requiredDuringSchedulingIgnoredDuringExecution\
                 .nodeSelectorTerms[{place}]"
            );
            allowed |= &term.nodes(handle, &key)?;
        }
        Ok(allowed)
    }

    /// The nodes of each added preference, with its weight.
    pub fn preferences(&self, handle: &Handle) -> Result<Vec<(NodeSet, i64)>> {
        let mut preferences = Vec::new();
        for (place, term) in
            self.added_affinity.preferred.iter().enumerate().filter(|it| it.1.weight != 0)
        {
            let key =
                format!("addedAffinity.preferredDuringSchedulingIgnoredDuringExecution[{place}]");
            let nodes = term.preference.nodes(handle, &format!("{key}.preference"))?;
            preferences.push((nodes, term.weight.into()));
        }
        Ok(preferences)
    }
}

impl Term {
    fn nodes(&self, handle: &Handle, key: &str) -> Result<NodeSet> {
        for (place, wanted) in self.match_expressions.iter().enumerate() {
            check_expression(&format!("{key}.matchExpressions[{place}]"), wanted)?;
        }
        for (place, wanted) in self.match_fields.iter().enumerate() {
            ensure!(
                matches!(&*wanted.operator, "In" | "NotIn") && wanted.values.len() == 1,
                "{key}.matchFields[{place}]: must have the operator In or NotIn, and one value"
            );
        }
        let mut term = NodeSelectorTerm::default();
        term.match_expressions.clone_from(&self.match_expressions);
        term.match_fields.clone_from(&self.match_fields);
        Ok(nodes_of(handle, term))
    }
}

fn check_expression(key: &str, wanted: &Requirement) -> Result<()> {
    let mut wanted = wanted.clone();
    if matches!(&*wanted.operator, "Gt" | "Lt") {
        ensure!(
            matches!(&wanted.values[..], [bound] if bound.parse::<i64>().is_ok()),
            "{key}.values: Gt and Lt take one whole number"
        );
        // The key and the bound must be fit for a label too, which a sign is not.
        wanted.operator = "In".into();
    }
    let mut selector = LabelSelector::default();
    selector.match_expressions.push(wanted);
    Selector::new(&selector).map(drop).map_err(|error| anyhow!("{key}: {error}"))
}
