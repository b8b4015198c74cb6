//! Instant queries on the policy's Prometheus.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use futures::AsyncReadExt;
use k8s_openapi::api::core::v1::Secret;
use serde::Deserialize;
use serde_json::Value;

use crate::descheduler::Prometheus;
use crate::live::api::{Api, ApiError, escape};

const TOKEN_KEY: &str = "prometheusAuthToken";
const TIMEOUT: Duration = Duration::from_secs(20);
const LARGEST_ANSWER: u64 = 32 << 20;

#[derive(Deserialize)]
struct Answer {
    data: Data,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    result_type: String,
    result: Value,
}

#[derive(Deserialize)]
struct Sample {
    metric: BTreeMap<String, String>,
    value: (f64, String),
}

/// Gives each sample's `instance` label and value. `authority` has the certificates to trust.
pub(super) async fn query(
    cluster: &Api,
    prometheus: &Prometheus,
    authority: Option<&Path>,
    query: &str,
) -> Result<Vec<(String, f64)>, String> {
    let asked = tokio::time::timeout(TIMEOUT, ask(cluster, prometheus, authority, query)).await;
    let body = asked.unwrap_or_else(|_| Err(ApiError::timed_out(TIMEOUT).to_string()));
    body.and_then(|body| samples(&body)).map_err(|why| format!("cannot query Prometheus: {why}"))
}

/// Connects anew each time, and so always has the latest token.
async fn ask(
    cluster: &Api,
    prometheus: &Prometheus,
    authority: Option<&Path>,
    query: &str,
) -> Result<Vec<u8>, String> {
    let url: http::Uri = prometheus.url.parse().map_err(|error| format!("its URL: {error}"))?;
    let encrypted = url.scheme_str() == Some("https");
    let mut config = kube::Config::new(url);
    config.root_cert_file = authority.map(Path::to_owned);
    if let Some((namespace, name)) = &prometheus.token_secret {
        config.auth_info.token = Some(token(cluster, namespace, name).await?.into());
    }
    // Only a pod's own configuration has this file. Like upstream, a pod shows its service
    // account to Prometheus; a person's credentials never go there.
    if let Some(authority) = cluster.config().root_cert_file.as_ref().filter(|_| encrypted) {
        config.root_cert_file.get_or_insert_with(|| authority.clone());
        if prometheus.token_secret.is_none() {
            config.auth_info.token_file.clone_from(&cluster.config().auth_info.token_file);
        }
    }

    let path = format!("/api/v1/query?query={}", escape(query));
    let api = Api::new(config);
    let stream = api.stream(&path).await.map_err(|error| error.to_string())?;
    let mut body = Vec::new();
    let mut stream = std::pin::pin!(stream.take(LARGEST_ANSWER));
    stream.read_to_end(&mut body).await.map_err(|error| error.to_string())?;
    if stream.limit() == 0 {
        return Err(format!("the answer is longer than {} MiB", LARGEST_ANSWER >> 20));
    }
    Ok(body)
}

async fn token(cluster: &Api, namespace: &str, name: &str) -> Result<String, String> {
    let path = format!("/api/v1/namespaces/{}/secrets/{}", escape(namespace), escape(name));
    let place = format!("the Secret {namespace}/{name}");
    let secret: Secret =
        cluster.get(&path).await.map_err(|error| format!("cannot read {place}: {error}"))?;
    let token = secret.data.unwrap_or_default().remove(TOKEN_KEY).unwrap_or_default();
    match String::from_utf8_lossy(&token.0).trim() {
        "" => Err(format!("{place} has no {TOKEN_KEY}")),
        token => Ok(token.to_owned()),
    }
}

fn samples(body: &[u8]) -> Result<Vec<(String, f64)>, String> {
    let garbled = |error| ApiError::from(error).to_string();
    let Answer { data } = serde_json::from_slice(body).map_err(garbled)?;
    if data.result_type != "vector" {
        return Err(format!("the result is a {}, and must be a vector", data.result_type));
    }
    let read = |mut sample: Sample| {
        let instance = sample.metric.remove("instance").ok_or("a sample has no instance label")?;
        let value = sample.value.1.parse().map_err(|_| "a sample's value is not a number")?;
        Ok((instance, value))
    };
    serde_json::from_value::<Vec<Sample>>(data.result)
        .map_err(garbled)?
        .into_iter()
        .map(read)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_vector_with_instances_is_an_answer() {
        let read = |result_type: &str, result: &str| {
            let data = format!(r#"{{"resultType": "{result_type}", "result": {result}}}"#);
            samples(format!(r#"{{"data": {data}}}"#).as_bytes())
        };
        let vector = r#"[{"metric": {"instance": "a"}, "value": [1, "0.5"]}]"#;
        assert_eq!(read("vector", vector), Ok(vec![("a".to_owned(), 0.5)]));
        assert!(read("scalar", r#"[1, "1"]"#).unwrap_err().contains("must be a vector"));
        assert!(
            read("vector", &vector.replace("instance", "node"))
                .unwrap_err()
                .contains("no instance")
        );
    }
}
