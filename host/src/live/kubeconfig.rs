//! Finds the cluster and the credentials, by kubectl's rules.

use std::env;
use std::path::PathBuf;

use kube::config::{Config, KubeConfigOptions, Kubeconfig};

use crate::error::InputError;

/// Which cluster the user asked for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Target {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

impl Target {
    /// `Config::infer` is not used, because it answers a broken kubeconfig by turning to the cluster
    /// that it runs in, and refuses a `KUBECONFIG` list with a missing file, which kubectl accepts.
    pub(super) async fn config(&self) -> Result<Config, InputError> {
        let files = self.files()?;
        if files.is_empty() {
            return self.in_cluster();
        }
        let mut merged = Kubeconfig::default();
        for file in &files {
            merged = Kubeconfig::read_from(file)
                .and_then(|next| merged.merge(next))
                .map_err(|error| InputError::new(file.display(), first_line(&error)))?;
        }

        let names = itertools::join(files.iter().map(|file| file.display()), ", ");
        let contexts: Vec<&str> = merged.contexts.iter().map(|named| &*named.name).collect();
        let wanted = self.context.as_ref().or(merged.current_context.as_ref());
        if !wanted.is_some_and(|wanted| contexts.contains(&wanted.as_str())) {
            let message = match wanted {
                Some(wanted) => format!("there is no context named \"{wanted}\""),
                None => "no context is current".to_owned(),
            };
            return Err(InputError::new(names, message).help(match contexts.as_slice() {
                [] => "give a kubeconfig that has a context".to_owned(),
                _ => format!("give --context one of: {}", contexts.join(", ")),
            }));
        }
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        Config::from_custom_kubeconfig(merged, &options)
            .await
            .map_err(|error| InputError::new(names, first_line(&error)))
    }

    fn files(&self) -> Result<Vec<PathBuf>, InputError> {
        if let Some(file) = &self.kubeconfig {
            return Ok(vec![file.clone()]);
        }
        let Some(list) = env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) else {
            let usual = env::home_dir().map(|home| home.join(".kube/config"));
            return Ok(usual.filter(|file| file.exists()).into_iter().collect());
        };
        let files: Vec<_> = env::split_paths(&list).filter(|file| file.exists()).collect();
        if files.is_empty() {
            return Err(InputError::new(list.display(), "KUBECONFIG names no file that exists"));
        }
        Ok(files)
    }

    fn in_cluster(&self) -> Result<Config, InputError> {
        if self.context.is_some() || env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
            return Err(InputError::new("~/.kube/config", "there is no kubeconfig")
                .help("give --kubeconfig FILE, set KUBECONFIG, or run in a pod"));
        }
        Config::incluster().map_err(|error| InputError::new("the pod's service account", error))
    }
}

/// The lines after the first quote the file, and so perhaps a token.
fn first_line(error: &impl ToString) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}
