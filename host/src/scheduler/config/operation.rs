//! The part of a configuration that only a running scheduler heeds.

use std::path::PathBuf;

use serde::Deserialize;

use super::Config;
use crate::InputError;
use crate::cluster::manifest::nullable;
use crate::scheduler::extender::Verb;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Operation {
    #[serde(deserialize_with = "nullable")]
    pub leader_election: LeaderElection,
    #[serde(deserialize_with = "nullable")]
    pub client_connection: ClientConnection,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LeaderElection {
    pub leader_elect: Option<bool>,
    pub lease_duration: Option<String>,
    pub resource_name: Option<String>,
    pub resource_namespace: Option<String>,
}

/// As for kube-scheduler, 0 stands for the default.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct ClientConnection {
    kubeconfig: Option<String>,
    qps: Option<f64>,
    burst: Option<f64>,
}

impl ClientConnection {
    pub fn kubeconfig(&self) -> Option<PathBuf> {
        self.kubeconfig.as_ref().filter(|it| !it.is_empty()).map(PathBuf::from)
    }

    /// Below 0 there is no limit.
    pub fn qps(&self) -> f64 {
        self.qps.filter(|it| *it != 0.0).unwrap_or(50.0)
    }

    pub fn burst(&self) -> u32 {
        self.burst.filter(|it| *it >= 1.0).map_or(100, |it| it as u32)
    }
}

impl Config {
    pub(crate) fn operation(&self) -> Result<Operation, InputError> {
        let Some(document) = &self.document else { return Ok(Operation::default()) };
        Ok(document.decode()?.value)
    }

    pub(crate) fn profile_names(&self) -> impl Iterator<Item = &str> {
        self.file.profiles.iter().map(|profile| profile.name())
    }

    pub(crate) fn has_binding_extender(&self) -> bool {
        !self.skips_extenders
            && self.file.extenders.iter().any(|it| it.path_of(Verb::Bind).is_some())
    }
}
