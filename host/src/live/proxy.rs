//! Which proxy the environment names for a server, by Go's rules.

use std::env;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use itertools::Itertools;
use url::Host;

use crate::network::is_loopback;

fn variable(name: &str) -> Option<String> {
    let spellings = [name.to_owned(), name.to_lowercase()].into_iter();
    spellings.filter_map(|name| env::var(name).ok()).find(|value| !value.is_empty())
}

/// With the variable that names it. kube would send loopback through it, ask `HTTPS_PROXY` for plain
/// HTTP, and refuse a `NO_PROXY` with an empty entry.
pub(super) fn from_environment(server: &Uri) -> Option<(&'static str, String)> {
    let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let proxy = variable(name)?;
    (!is_exempt(server, &variable("NO_PROXY").unwrap_or_default())).then_some((name, proxy))
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let usual_port = if server.scheme_str() == Some("http") { 80 } else { 443 };
    let port = server.port_u16().unwrap_or(usual_port);
    // The matcher knows neither ports nor `*.example.com`.
    let entries = no_proxy.split(',').map(str::trim);
    let mut hosts = entries.clone().filter_map(|entry| {
        let entry = entry.strip_prefix('*').unwrap_or(entry);
        match entry.parse::<http::uri::Authority>().ok().filter(|it| it.port().is_some()) {
            Some(it) if it.port_u16() != Some(port) => None,
            Some(it) => Some(match Host::parse(it.host()) {
                Ok(Host::Ipv6(address)) => address.to_string(),
                _ => it.host().to_owned(),
            }),
            None => Some(entry.to_owned()),
        }
    });
    let matcher = Matcher::builder().all("proxy").no(hosts.join(",")).build();
    is_loopback(&server.to_string())
        || entries.into_iter().any(|entry| entry == "*")
        || matcher.intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, no_proxy, expected) in [
            ("https://api.example.com", "", false),
            ("https://api.example.com", "other.example.com,", false),
            ("https://api.example.com", " ,example.com, ", true),
            ("https://api.example.com", ".example.com", true),
            ("https://api.example.com", "*.example.com", true),
            ("https://api.example.com", "ample.com", false),
            ("https://api.example.com", "API.example.com:443", true),
            ("https://api.example.com:6443", "api.example.com:443", false),
            ("https://192.0.2.7:6443", "192.0.2.0/24", true),
            ("https://192.0.2.7:6443", "192.0.2.7:6443", true),
            ("https://192.0.2.7:6443", "localhost,*", true),
            ("https://[2001:db8::1]:6443", "2001:db8::1", true),
            ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("https://localhost:6443", "", true),
            ("http://[::1]:8080", "", true),
        ] {
            assert_eq!(
                is_exempt(&server.parse().unwrap(), no_proxy),
                expected,
                "{server} {no_proxy}"
            );
        }
    }
}
