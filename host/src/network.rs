//! What every client and server of the host has in common.

use std::error::Error;
use std::io;
use std::net::IpAddr;

use rustls::crypto::CryptoProvider;

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
pub(crate) fn tls_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Whether the host of a URL, without its port, is this machine.
pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

/// The innermost error. An `io::Error` does not give the one that it wraps as its source.
pub(crate) fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    let wrapped = error.downcast_ref().and_then(io::Error::get_ref);
    wrapped.map(|it| it as &dyn Error).or(error.source()).map_or(error, root_cause)
}
