//! Several careless plugins in one component, for what only an untrusted plugin can show.

use kubetrial_guest::prelude::*;

/// Evicts the pods of one namespace without asking the filters.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reckless {
    namespace: String,
    /// Given as the reason, logged and noted.
    #[serde(default)]
    says: String,
}

impl Deschedule for Reckless {
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        println!("{}", self.says);
        handle.note(&self.says);
        for pod in handle.pods_on(nodes) {
            if *pod.namespace() == *self.namespace {
                handle.evictor().evict(pod, Aim::Restart, &self.says);
            }
        }
        Ok(())
    }
}

/// Lists a kind, and carries on whatever the answer. It has the grant for Widget alone.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Curious {
    lists: Option<String>,
}

impl Deschedule for Curious {
    fn deschedule(&mut self, handle: &Handle, _: &[Node]) -> Result<()> {
        let kind = self.lists.as_deref().unwrap_or("Widget");
        _ = handle.list_objects::<serde::de::IgnoredAny>(kind, None, &Selector::default());
        Ok(())
    }
}

kubetrial_guest::export!(Reckless: Deschedule, Curious: Deschedule { grants: ["read:Widget"] });
