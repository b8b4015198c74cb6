//! Plugins that are written in plain ways, some of them slow.

use std::rc::Rc;

use kubetrial_guest::prelude::*;

/// Passes every node, and turns down the pod that its args name.
#[derive(Deserialize, JsonSchema)]
pub struct Bystander {
    #[serde(default)]
    unless: String,
}

impl PreFilter for Bystander {
    fn pre_filter(&mut self, _: &Handle, pod: Pod) -> Result<PreFilterResult> {
        let is_named = pod.name() == self.unless;
        Ok(if is_named { Status::unresolvable("it is named") } else { Status::SUCCESS }.into())
    }
}

/// Reads a label, the pods and a ConfigMap for each node, in the way that its args name.
#[derive(Deserialize, JsonSchema)]
pub struct Plain {
    #[serde(default)]
    asks_the_host: bool,
    #[serde(skip)]
    settings: Option<Rc<Settings>>,
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    kind: String,
}

impl Filter for Plain {
    fn filter(&mut self, handle: &Handle, _: Pod, node: Node) -> Result<Status> {
        let pods = if self.asks_the_host { handle.pods_on(&[node]) } else { node.pods() };
        let settings =
            handle.object::<Settings>("ConfigMap", "default", "settings")?.context("it")?;
        assert!(Rc::ptr_eq(&settings, self.settings.get_or_insert_with(|| Rc::clone(&settings))));
        let own =
            handle.find_object::<Settings>("ConfigMap", "default", "settings")?.context("it")?;
        let is_odd =
            node.label("rack").is_some() || node.name().is_empty() || own.kind != settings.kind;
        Ok(if is_odd || pods.len() > 100 { Status::unschedulable("odd") } else { Status::SUCCESS })
    }
}
