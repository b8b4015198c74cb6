//! What is read of the objects of `resource.k8s.io/v1`.

use std::collections::BTreeMap;

use kubetrial_guest::Quantity;
use kubetrial_guest::prelude::*;
use kubetrial_guest::values::{NodeSelector, ObjectMeta, Taint, Toleration};

pub const CLAIM: &str = "ResourceClaim";
pub const TEMPLATE: &str = "ResourceClaimTemplate";
pub const CLASS: &str = "DeviceClass";
pub const SLICE: &str = "ResourceSlice";
pub const TAINT_RULE: &str = "DeviceTaintRule";

pub type Amounts = BTreeMap<String, Quantity>;

macro_rules! objects {
    ($($item:item)*) => {$(
        #[derive(Clone, Default, PartialEq, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $item
    )*};
}

objects! {
    pub struct Slice {
        pub spec: SliceSpec,
    }

    pub struct SliceSpec {
        pub driver: String,
        pub pool: PoolName,
        pub node_name: String,
        pub node_selector: Option<NodeSelector>,
        pub all_nodes: bool,
        pub devices: Vec<DeviceSpec>,
        pub shared_counters: Vec<Counters>,
    }

    pub struct PoolName {
        pub name: String,
        pub generation: i64,
        pub resource_slice_count: usize,
    }

    pub struct DeviceSpec {
        pub name: String,
        pub attributes: BTreeMap<String, Attribute>,
        pub capacity: BTreeMap<String, Capacity>,
        pub consumes_counters: Vec<Counters>,
        pub node_name: String,
        pub node_selector: Option<NodeSelector>,
        pub all_nodes: bool,
        pub taints: Vec<Taint>,
        pub binds_to_node: bool,
        pub binding_conditions: Vec<String>,
        pub allow_multiple_allocations: bool,
    }

    pub struct Attribute {
        pub int: Option<i64>,
        pub bool: Option<bool>,
        pub string: Option<String>,
        pub version: Option<String>,
    }

    pub struct Capacity {
        pub value: Quantity,
        pub request_policy: RequestPolicy,
    }

    pub struct RequestPolicy {
        pub default: Option<Quantity>,
        pub valid_values: Vec<Quantity>,
        pub valid_range: Option<ValidRange>,
    }

    pub struct ValidRange {
        pub min: Quantity,
        pub max: Option<Quantity>,
        pub step: Quantity,
    }

    /// A set of counters, or what a device takes of one.
    pub struct Counters {
        #[serde(alias = "counterSet")]
        pub name: String,
        pub counters: BTreeMap<String, Counter>,
    }

    pub struct Counter {
        pub value: Quantity,
    }

    pub struct TaintRule {
        pub spec: TaintRuleSpec,
    }

    pub struct TaintRuleSpec {
        pub device_selector: Option<TaintedDevices>,
        pub taint: Taint,
    }

    pub struct TaintedDevices {
        pub driver: Option<String>,
        pub pool: Option<String>,
        pub device: Option<String>,
    }

    pub struct Class {
        pub spec: ClassSpec,
    }

    pub struct ClassSpec {
        pub selectors: Vec<DeviceSelector>,
    }

    pub struct DeviceSelector {
        pub cel: Cel,
    }

    pub struct Cel {
        pub expression: String,
    }

    pub struct Claim {
        pub metadata: ObjectMeta,
        pub spec: ClaimSpec,
        pub status: ClaimStatus,
    }

    pub struct ClaimSpec {
        pub devices: DeviceClaim,
    }

    pub struct DeviceClaim {
        pub requests: Vec<Request>,
        pub constraints: Vec<Constraint>,
    }

    pub struct Request {
        pub name: String,
        pub exactly: Option<Ask>,
        pub first_available: Vec<Ask>,
    }

    /// An exact request, or one of `firstAvailable`.
    pub struct Ask {
        pub name: String,
        pub device_class_name: String,
        pub selectors: Vec<DeviceSelector>,
        pub allocation_mode: AllocationMode,
        pub count: usize,
        pub admin_access: bool,
        pub tolerations: Vec<Toleration>,
        pub capacity: CapacityRequests,
    }

    pub struct CapacityRequests {
        pub requests: Amounts,
    }

    pub struct Constraint {
        pub requests: Vec<String>,
        pub match_attribute: Option<String>,
        pub distinct_attribute: Option<String>,
    }

    pub struct ClaimStatus {
        pub allocation: Option<Allocation>,
        pub reserved_for: Vec<Consumer>,
    }

    pub struct Consumer {
        pub uid: String,
    }

    pub struct Allocation {
        pub devices: AllocatedDevices,
        pub node_selector: Option<NodeSelector>,
    }

    pub struct AllocatedDevices {
        pub results: Vec<AllocatedDevice>,
    }

    pub struct AllocatedDevice {
        pub driver: String,
        pub pool: String,
        pub device: String,
        pub admin_access: bool,
        #[serde(rename = "shareID")]
        pub share_id: Option<String>,
        pub consumed_capacity: Amounts,
    }

    /// An object of which only its being there matters.
    pub struct Any {}
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub enum AllocationMode {
    #[default]
    #[serde(alias = "")]
    ExactCount,
    All,
    #[serde(other)]
    Unknown,
}

/// An attribute's or capacity's domain and name. One without a domain is in its driver's.
pub fn qualified<'a>(driver: &'a str, name: &'a str) -> (&'a str, &'a str) {
    name.split_once('/').unwrap_or((driver, name))
}

/// The entry of a name, however the two are written.
pub fn lookup<'a, T>(entries: &'a BTreeMap<String, T>, driver: &str, name: &str) -> Option<&'a T> {
    let wanted = qualified(driver, name);
    entries.iter().find(|(key, _)| qualified(driver, key) == wanted).map(|(_, entry)| entry)
}
