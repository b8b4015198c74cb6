//! The HTTP server of the live commands, with health and metrics endpoints.

use std::future::ready;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use axum_server::Handle;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use http::{StatusCode, header};
use prometheus_client::registry::Registry;
use tokio::task::JoinHandle;

use super::connections::Connections;
use super::session::Session;
use crate::error::{Error, InputError, Result};

const FIRST_REQUEST: Duration = Duration::from_secs(10);
/// Longer than Go's 90 s, so that kube-scheduler never sends on a connection that we are closing.
const IDLE: Duration = Duration::from_secs(120);
const DRAIN: Duration = Duration::from_secs(10);
const CERTIFICATE_REFRESH: Duration = Duration::from_secs(60);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Where and how to listen.
#[derive(Clone, Debug)]
pub(crate) struct Listen {
    pub address: SocketAddr,
    pub tls: Option<Tls>,
}

/// PEM files.
#[derive(Clone, Debug)]
pub(crate) struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// `/healthz`, `/readyz` and `/metrics`. `readiness` says what is wrong, if anything.
pub(super) fn status_routes(
    metrics: Registry,
    readiness: impl Fn() -> Result<(), String> + Clone + Send + Sync + 'static,
) -> Router {
    let metrics = Arc::new(metrics);
    let scrape = move || {
        let mut text = String::new();
        let encoded = prometheus_client::encoding::text::encode(&mut text, &metrics);
        let reply = encoded.map(|()| ([(header::CONTENT_TYPE, OPEN_METRICS)], text));
        ready(reply.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR))
    };
    let probe = move || {
        ready(
            readiness()
                .map(|()| "ok\n")
                .map_err(|why| (StatusCode::SERVICE_UNAVAILABLE, why + "\n")),
        )
    };
    Router::new()
        .route("/healthz", get(|| ready("ok\n")))
        .route("/readyz", get(probe))
        .route("/metrics", get(scrape))
}

pub(super) struct Server {
    handle: Handle<SocketAddr>,
    task: JoinHandle<io::Result<()>>,
}

impl Server {
    pub fn start(session: &Session, listen: &Listen, routes: Router) -> Result<Self> {
        let tls = listen.tls.as_ref().map(|tls| tls.load(session)).transpose()?;
        let _context = session.runtime.enter();
        let bind = || {
            let listener = TcpListener::bind(listen.address)?;
            io::Result::Ok((listener.local_addr()?, axum_server::from_tcp(listener)?))
        };
        let (address, server) = bind().map_err(|error| {
            Error::Invalid(format!("cannot listen on {}: {error}; try --listen", listen.address))
        })?;
        tracing::info!("listening on http{}://{address}", if tls.is_some() { "s" } else { "" });

        let handle = Handle::new();
        let connections = Connections::default();
        let mut server = server.handle(handle.clone()).first_request_timeout(FIRST_REQUEST);
        server.http_builder().http1().header_read_timeout(IDLE);
        let service = routes.into_make_service();
        let task = match tls {
            Some(tls) => tokio::spawn(
                server.acceptor(RustlsAcceptor::new(tls).acceptor(connections)).serve(service),
            ),
            None => tokio::spawn(server.acceptor(connections).serve(service)),
        };
        Ok(Self { handle, task })
    }

    /// Answers the requests that have begun, and takes no more.
    pub fn finish(self, session: &Session) {
        self.handle.graceful_shutdown(Some(DRAIN));
        if let Ok(Err(error)) = session.runtime.block_on(self.task) {
            tracing::warn!("the HTTP server failed: {error}");
        }
    }
}

impl Tls {
    /// Reads the files now, and again every minute, since certificates in a pod are rotated in place.
    fn load(&self, session: &Session) -> Result<RustlsConfig, InputError> {
        let Self { certificate, key } = self.clone();
        let loading = RustlsConfig::from_pem_file(&certificate, &key);
        let config = session.runtime.block_on(loading).map_err(|error| {
            InputError::new(format!("{} and {}", certificate.display(), key.display()), error)
                .help("give a PEM certificate chain and its unencrypted private key")
        })?;
        let served = config.clone();
        session.runtime.spawn(async move {
            loop {
                tokio::time::sleep(CERTIFICATE_REFRESH).await;
                if let Err(error) = served.reload_from_pem_file(&certificate, &key).await {
                    tracing::warn!("keeping the old certificate: {error}");
                }
            }
        });
        Ok(config)
    }
}
