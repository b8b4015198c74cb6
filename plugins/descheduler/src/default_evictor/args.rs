use std::fmt::Debug;

use kubetrial_guest::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    /// The nodes that nodeFit may count on.
    pub node_selector: String,
    /// Only pods that match may be evicted.
    pub label_selector: LabelSelector,
    /// Only pods in namespaces that match may be evicted.
    pub namespace_label_selector: LabelSelector,
    /// Only pods below this priority may be evicted.
    pub priority_threshold: PriorityThreshold,
    /// Evict a pod only if it fits on another node.
    pub node_fit: bool,
    /// Keep pods whose owner has fewer pods than this.
    pub min_replicas: u64,
    /// Keep pods that started more recently than this, such as `30m`.
    pub min_pod_age: Option<String>,
    /// How to treat the prefer-no-eviction annotation.
    pub no_eviction_policy: NoEvictionPolicy,
    /// Protections to turn on or off.
    pub pod_protections: PodProtections,
    /// Deprecated: turns off PodsWithLocalStorage.
    evict_local_storage_pods: bool,
    /// Deprecated: turns off DaemonSetPods.
    evict_daemon_set_pods: bool,
    /// Deprecated: turns off SystemCriticalPods.
    evict_system_critical_pods: bool,
    /// Deprecated: turns off FailedBarePods.
    evict_failed_bare_pods: bool,
    /// Deprecated: turns on PodsWithPVC.
    ignore_pvc_pods: bool,
    /// Deprecated: turns on PodsWithoutPDB.
    #[serde(rename = "ignorePodsWithoutPDB")]
    ignore_pods_without_pdb: bool,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
pub enum NoEvictionPolicy {
    #[default]
    #[serde(alias = "")]
    Preferred,
    Mandatory,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PriorityThreshold {
    pub value: Option<i32>,
    pub name: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PodProtections {
    extra_enabled: Vec<Extra>,
    default_disabled: Vec<Standard>,
    config: Config,
}

/// A protection that is off by default.
#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
enum Extra {
    PodsWithPVC,
    PodsWithoutPDB,
    PodsWithResourceClaims,
}

/// A protection that is on by default.
#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
enum Standard {
    PodsWithLocalStorage,
    DaemonSetPods,
    SystemCriticalPods,
    FailedBarePods,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Config {
    #[serde(rename = "PodsWithPVC")]
    claims: ClaimConfig,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct ClaimConfig {
    protected_storage_classes: Vec<StorageClass>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct StorageClass {
    name: String,
}

/// The protections that are on.
pub struct Protections {
    pub local_storage: bool,
    pub daemons: bool,
    pub system_critical: bool,
    pub failed_bare: bool,
    pub claims: bool,
    pub without_budget: bool,
    pub resource_claims: bool,
    /// If there are any, only claims of these storage classes protect.
    pub storage_classes: Vec<String>,
}

impl Args {
    /// Reads the protections from the lists or from the deprecated flags.
    pub fn protections(&self) -> Result<Protections> {
        let PodProtections { extra_enabled, default_disabled, config } = &self.pod_protections;
        let has_flags = self.evict_local_storage_pods
            || self.evict_daemon_set_pods
            || self.evict_system_critical_pods
            || self.evict_failed_bare_pods
            || self.ignore_pvc_pods
            || self.ignore_pods_without_pdb;
        ensure!(
            !has_flags || extra_enabled.is_empty() && default_disabled.is_empty(),
            "podProtections: extraEnabled and defaultDisabled cannot be combined with the \
             deprecated evict* and ignore* flags; move those into the lists"
        );
        ensure_distinct("podProtections.defaultDisabled", default_disabled)?;
        ensure_distinct("podProtections.extraEnabled", extra_enabled)?;
        let stays_on = |protection, flag: bool| !flag && !default_disabled.contains(&protection);
        let claims = extra_enabled.contains(&Extra::PodsWithPVC);
        let classes = &config.claims.protected_storage_classes;
        if let Some(place) = classes.iter().position(|class| claims && class.name.is_empty()) {
            bail!(
                "podProtections.config.PodsWithPVC.protectedStorageClasses[{place}]: needs a name"
            );
        }
        Ok(Protections {
            local_storage: stays_on(Standard::PodsWithLocalStorage, self.evict_local_storage_pods),
            daemons: stays_on(Standard::DaemonSetPods, self.evict_daemon_set_pods),
            system_critical: stays_on(
                Standard::SystemCriticalPods,
                self.evict_system_critical_pods,
            ),
            failed_bare: stays_on(Standard::FailedBarePods, self.evict_failed_bare_pods),
            claims: claims || self.ignore_pvc_pods,
            without_budget: extra_enabled.contains(&Extra::PodsWithoutPDB)
                || self.ignore_pods_without_pdb,
            resource_claims: extra_enabled.contains(&Extra::PodsWithResourceClaims),
            storage_classes: classes.iter().map(|class| class.name.clone()).collect(),
        })
    }
}

fn ensure_distinct(key: &str, list: &[impl Debug + PartialEq]) -> Result<()> {
    for (place, protection) in list.iter().enumerate() {
        ensure!(!list[..place].contains(protection), "{key}: {protection:?} is listed twice");
    }
    Ok(())
}
