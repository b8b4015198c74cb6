//! The components that the build script embeds.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::compiler::Compiler;
use super::{Component, Limits, Trust};
use crate::Result;

macro_rules! embedded {
    ($file:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $file))
    };
}

/// A component of bundled plugins. Each is compiled when first needed, once in a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bundle {
    Descheduler,
    Scheduler,
    /// DynamicResources, which only a cluster with ResourceClaims needs.
    Devices,
    /// Well-known plugins from outside kube-scheduler, which few runs need.
    OutOfTree,
    /// Its one plugin is registered under the names that tests give it.
    Fake,
}

impl Bundle {
    /// Those that every host has.
    pub(crate) const ALL: [Self; 4] =
        [Self::Descheduler, Self::Scheduler, Self::Devices, Self::OutOfTree];
    /// Those that any trial needs.
    pub(crate) const IN_TREE: [Self; 2] = [Self::Descheduler, Self::Scheduler];

    /// The one that has a plugin of this name.
    pub(crate) fn of(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|bundle| bundle.names().contains(&name))
    }

    /// Whether a plugin of this name is among kube-scheduler's own.
    pub(crate) fn is_of_kube_scheduler(name: &str) -> bool {
        matches!(Self::of(name), Some(Self::Scheduler | Self::Devices))
    }

    /// Listed here so that a name can be looked up without compiling anything.
    pub(crate) fn names(self) -> &'static [&'static str] {
        match self {
            Self::Descheduler => &[
                "DefaultEvictor",
                "HighNodeUtilization",
                "LowNodeUtilization",
                "PodLifeTime",
                "RemoveDuplicates",
                "RemoveFailedPods",
                "RemovePodsHavingTooManyRestarts",
                "RemovePodsViolatingInterPodAntiAffinity",
                "RemovePodsViolatingNodeAffinity",
                "RemovePodsViolatingNodeTaints",
                "RemovePodsViolatingTopologySpreadConstraint",
            ],
            Self::Scheduler => &[
                "DefaultBinder",
                "DefaultPreemption",
                "ImageLocality",
                "InterPodAffinity",
                "NodeAffinity",
                "NodeName",
                "NodePorts",
                "NodeResourcesBalancedAllocation",
                "NodeResourcesFit",
                "NodeUnschedulable",
                "NodeVolumeLimits",
                "PodTopologySpread",
                "PrioritySort",
                "SchedulingGates",
                "TaintToleration",
                "VolumeBinding",
                "VolumeRestrictions",
                "VolumeZone",
            ],
            Self::Devices => &["DynamicResources"],
            Self::OutOfTree => &[
                "CapacityScheduling",
                "Coscheduling",
                "FGDScore",
                "LoadVariationRiskBalancing",
                "Open-Gpu-Share",
                "TargetLoadPacking",
            ],
            Self::Fake => &[],
        }
    }

    pub(super) fn component(self, cache: Option<&Path>) -> Result<Component> {
        static LOADED: [Mutex<Option<Component>>; 5] = [const { Mutex::new(None) }; 5];
        let mut loaded = LOADED[self as usize].lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(component) = &*loaded {
            return Ok(component.clone());
        }
        let (name, bytes): (_, &[u8]) = match self {
            Self::Descheduler => {
                ("bundled descheduler plugins", embedded!("kubetrial_descheduler_plugins.wasm"))
            }
            Self::Scheduler => {
                ("bundled scheduler plugins", embedded!("kubetrial_scheduler_plugins.wasm"))
            }
            Self::Devices => ("bundled device plugins", embedded!("kubetrial_device_plugins.wasm")),
            Self::OutOfTree => {
                ("bundled out-of-tree plugins", embedded!("kubetrial_out_of_tree_plugins.wasm"))
            }
            Self::Fake => ("fake plugin", embedded!("kubetrial_fake_plugins.wasm")),
        };
        let component = Component::load(
            name,
            bytes,
            Trust::Trusted,
            &Limits::default(),
            Compiler::InProcess,
            cache,
        )?;
        Ok(loaded.insert(component).clone())
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn the_listed_names_are_those_that_the_bundles_describe() -> Result<()> {
        // Beside this test's own binary, so that the user's cache is left alone.
        let cache = std::env::current_exe().unwrap().with_file_name("test-cache");
        for bundle in Bundle::ALL {
            let component = bundle.component(Some(&cache))?;
            let described = component.plugins().iter().map(|plugin| &plugin.name).sorted();
            assert_eq!(described.collect_vec(), bundle.names());
        }
        Ok(())
    }
}
