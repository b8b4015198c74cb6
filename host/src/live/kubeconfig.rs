//! Finds the cluster and the credentials, by kubectl's rules.

use std::env;
use std::path::{MAIN_SEPARATOR, PathBuf};

use http::{HeaderValue, Uri};
use kube::config::{AuthInfo, Cluster, Config, Context, ExecAuthCluster, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::proxy;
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
    ///
    /// The name of the context comes with it.
    pub(super) fn config(&self) -> Result<(Config, Option<String>), InputError> {
        let files = self.files()?;
        if files.is_empty() {
            return Ok((self.in_cluster()?, None));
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
        let Some(chosen) = merged.contexts.iter().find(|named| Some(&named.name) == wanted) else {
            let message = match wanted {
                Some(wanted) => format!("there is no context named \"{wanted}\""),
                None => "no context is current".to_owned(),
            };
            return Err(InputError::new(names, message).help(match contexts.as_slice() {
                [] => "give a kubeconfig that has a context".to_owned(),
                _ => format!("give --context one of: {}", contexts.join(", ")),
            }));
        };
        let config =
            of_context(&merged, &chosen.context.clone().unwrap_or_default()).map_err(|why| {
                InputError::new(names, first_line(&why))
                    .at(format_args!("context {:?}", chosen.name))
            })?;
        Ok((config, Some(chosen.name.clone())))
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

/// kube's own reading fails on proxy settings that kubectl accepts.
fn of_context(file: &Kubeconfig, context: &Context) -> anyhow::Result<Config> {
    use anyhow::Context as _;
    let cluster = file.clusters.iter().find(|named| named.name == context.cluster);
    let cluster =
        cluster.with_context(|| format!("there is no cluster named {:?}", context.cluster))?;
    let cluster: Cluster = without_blanks(&cluster.cluster)?;
    let user = file.auth_infos.iter().find(|named| Some(&named.name) == context.user.as_ref());
    let mut user: AuthInfo = without_blanks(&user.and_then(|it| it.auth_info.as_ref()))?;
    let for_plugin = ExecAuthCluster::try_from(&cluster)?;

    let accepts_any = cluster.insecure_skip_tls_verify == Some(true);
    let has_tls = accepts_any
        || for_plugin.certificate_authority_data.is_some()
        || user.client_certificate.is_some()
        || user.client_certificate_data.is_some();
    let server = cluster.server.as_ref().context("its cluster has no server")?;
    let server =
        url(server, if has_tls { "https" } else { "http" }).context("its server is no URL")?;
    let proxy =
        cluster.proxy_url.map(|it| ("proxy-url", it)).or_else(|| proxy::from_environment(&server));
    let proxy =
        proxy.map(|(source, it)| url(&it, "http").with_context(|| format!("{source} is no URL")));
    let authorities = for_plugin.certificate_authority_data.as_deref().map(|pem| {
        CertificateDer::pem_slice_iter(pem)
            .map(|it| Ok(it?.to_vec()))
            .collect::<anyhow::Result<_>>()
    });

    let mut config = Config::new(server);
    config.proxy_url = proxy.transpose()?;
    config.root_cert = authorities.transpose().context("its certificate authority is not PEM")?;
    config.accept_invalid_certs = accepts_any;
    config.tls_server_name = cluster.tls_server_name;
    config.disable_compression = cluster.disable_compression == Some(true);
    config.default_namespace =
        context.namespace.clone().filter(|it| !it.is_empty()).unwrap_or(config.default_namespace);
    if let Some(exec) = user.exec.as_mut().filter(|it| it.provide_cluster_info) {
        exec.cluster = Some(for_plugin);
    }
    config.auth_info = user;
    Ok(config)
}

fn url(text: &str, usual_scheme: &str) -> Result<Uri, http::uri::InvalidUri> {
    if text.contains("://") { text.parse() } else { format!("{usual_scheme}://{text}").parse() }
}

/// For kubectl an empty value is none, and the newline after a block of YAML is no part of a token.
fn without_blanks<T: DeserializeOwned>(section: &impl Serialize) -> anyhow::Result<T> {
    let fields: Option<Map<String, Value>> =
        serde_json::from_value(serde_json::to_value(section)?)?;
    let mut fields = fields.unwrap_or_default();
    if let Some(Value::String(token)) = fields.get_mut("token") {
        *token = token.trim().to_owned();
        anyhow::ensure!(HeaderValue::from_str(token).is_ok(), "its token is not on one line");
    }
    // kube has made each path absolute, and so an empty one into the kubeconfig's folder.
    const PATHS: [&str; 4] =
        ["certificate-authority", "client-certificate", "client-key", "tokenFile"];
    let is_folder = |path: &Value| path.as_str().is_some_and(|it| it.ends_with(MAIN_SEPARATOR));
    fields.retain(|key, value| value != "" && !(PATHS.contains(&key.as_str()) && is_folder(value)));
    Ok(serde_json::from_value(fields.into())?)
}

/// The lines after the first quote the file, and so perhaps a token.
fn first_line(error: &impl ToString) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}
