//! What every client and server of the host has in common.

use std::error::Error;
use std::io;
use std::net::IpAddr;

use http::Uri;
use rustls::crypto::CryptoProvider;

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
pub(crate) fn tls_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Whether a URL names this machine.
pub(crate) fn is_loopback(url: &str) -> bool {
    let is_own = |host: &str| match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => host.eq_ignore_ascii_case("localhost"),
    };
    url.parse::<Uri>().is_ok_and(|url| url.host().is_some_and(is_own))
}

/// The innermost error. An `io::Error` does not give the one that it wraps as its source.
pub(crate) fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    let wrapped = error.downcast_ref().and_then(io::Error::get_ref);
    wrapped.map(|it| it as &dyn Error).or(error.source()).map_or(error, root_cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_loopback() {
        let is_own = |authority: &str| is_loopback(&format!("http://{authority}/v2/"));
        for own in ["localhost", "LocalHost:5000", "127.0.0.1:5000", "[::1]:80", "a@127.9.9.9"] {
            assert!(is_own(own), "{own}");
        }
        for other in [
            "localhost.example.com",
            "127.0.0.1.example.com:5000",
            "192.0.2.1:5000",
            "localhost@example.com",
        ] {
            assert!(!is_own(other), "{other}");
        }
    }
}
