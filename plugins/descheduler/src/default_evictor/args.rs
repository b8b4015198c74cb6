use kubetrial_guest::prelude::*;

use crate::common::ensure_one_of;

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
    /// `Preferred` or `Mandatory`: how to treat the prefer-no-eviction annotation.
    pub no_eviction_policy: String,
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

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PriorityThreshold {
    pub value: Option<i32>,
    pub name: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PodProtections {
    /// Any of PodsWithPVC, PodsWithoutPDB and PodsWithResourceClaims.
    extra_enabled: Vec<String>,
    /// Any of PodsWithLocalStorage, DaemonSetPods, SystemCriticalPods and FailedBarePods.
    default_disabled: Vec<String>,
    config: Config,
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
        let [local_storage, daemons, system_critical, failed_bare] = named(
            "podProtections.defaultDisabled",
            default_disabled,
            ["PodsWithLocalStorage", "DaemonSetPods", "SystemCriticalPods", "FailedBarePods"],
        )?;
        let [claims, without_budget, resource_claims] = named(
            "podProtections.extraEnabled",
            extra_enabled,
            ["PodsWithPVC", "PodsWithoutPDB", "PodsWithResourceClaims"],
        )?;
        let classes = &config.claims.protected_storage_classes;
        if let Some(place) = classes.iter().position(|class| claims && class.name.is_empty()) {
            bail!(
                "podProtections.config.PodsWithPVC.protectedStorageClasses[{place}]: needs a name"
            );
        }
        Ok(Protections {
            local_storage: !local_storage && !self.evict_local_storage_pods,
            daemons: !daemons && !self.evict_daemon_set_pods,
            system_critical: !system_critical && !self.evict_system_critical_pods,
            failed_bare: !failed_bare && !self.evict_failed_bare_pods,
            claims: claims || self.ignore_pvc_pods,
            without_budget: without_budget || self.ignore_pods_without_pdb,
            resource_claims,
            storage_classes: classes.iter().map(|class| class.name.clone()).collect(),
        })
    }
}

/// Which of the allowed protections a list names.
fn named<const N: usize>(key: &str, list: &[String], allowed: [&str; N]) -> Result<[bool; N]> {
    for (place, name) in list.iter().enumerate() {
        ensure_one_of(key, name, &allowed)?;
        ensure!(!list[..place].contains(name), "{key}: {name} is listed twice");
    }
    Ok(allowed.map(|name| crate::common::lists(list, name)))
}
