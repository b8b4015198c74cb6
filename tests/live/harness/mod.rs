//! What the live tests share.

mod mock;
mod objects;
mod plane;
mod process;
mod relay;
mod scheduling;
mod webhook;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use mock::Mock;
pub use objects::{drained, node, oversized, pod, policy};
pub use plane::{Plane, free_ports};
pub use process::Process;
pub use relay::Relay;
pub use scheduling::{PROFILE, condition, our_pod};
use serde_json::Value;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// The Lease of the shipped service account.
pub const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kubetrial/leases/kubetrial";

/// The component that holds the tests' own plugins.
pub fn guest() -> String {
    support::guest("kubetrial-live-guest")
}

/// Polls until there is a value. The limit is only there so that a failure ends.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = look() {
            return value;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        sleep(Duration::from_millis(100));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// The elements of a JSON array, of which `null` has none.
pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

/// The pods that a report evicts, sorted.
pub fn evicted(report: &Value) -> Vec<String> {
    let mut pods: Vec<_> = each(&report["evictions"]).map(|entry| text(&entry["pod"])).collect();
    pods.sort();
    pods
}

/// The entry of a report that says why a pod was kept.
#[track_caller]
pub fn refusal<'a>(report: &'a Value, pod: &str) -> &'a Value {
    let found = each(&report["refused"]).find(|entry| entry["pod"] == pod);
    found.unwrap_or_else(|| panic!("{pod} was not refused in {report:#}"))
}

/// An HTTP client that uses no proxy, and trusts at most the certificate in this file.
pub fn client(certificate: Option<&str>) -> ureq::Agent {
    let read = |file| Certificate::from_pem(&std::fs::read(file).unwrap()).unwrap();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(certificate.map(read).as_slice()))
        .unversioned_rustls_crypto_provider(support::tls_provider());
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .proxy(None)
        .http_status_as_error(false)
        .timeout_global(Some(Duration::from_secs(60)));
    config.build().into()
}

/// The status and body of an answer, or status 0 and the error if there was none.
pub fn answer(sent: Result<ureq::http::Response<ureq::Body>, ureq::Error>) -> (u16, String) {
    let read = sent.and_then(|mut reply| {
        Ok((reply.status().as_u16(), reply.body_mut().with_config().read_to_string()?))
    });
    read.unwrap_or_else(|error| (0, error.to_string()))
}

/// An HTTP answer for a stand-in server to send.
pub fn response(status: u16, body: &str) -> String {
    let length = body.len();
    format!(
        "HTTP/1.1 {status} -\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\
         Connection: close\r\n\r\n{body}"
    )
}

pub fn fetch(url: &str) -> (u16, String) {
    answer(client(None).get(url).call())
}

/// The sum of the samples at `/metrics` whose lines start like this.
pub fn metric(url: &str, start: &str) -> f64 {
    let (_, metrics) = fetch(&format!("{url}/metrics"));
    let samples = metrics.lines().filter(|line| line.starts_with(start));
    samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}
