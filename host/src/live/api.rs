//! Requests to the API server, as plain JSON.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::AsyncBufRead;
use http::{HeaderValue, Method, Request, header};
use kube::core::Status;
use kube::{Client, Config};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::lock;
use crate::text::{Plain, shorten};

/// The API server's own limit for a request.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const BUSY_ATTEMPTS: u32 = 4;

/// Why a request brought no answer that can be used.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum ApiError {
    /// The server said no.
    #[error("{} (status {})", Plain(&shorten(.0.message.clone(), 1000)), .0.code)]
    Refused(Box<Status>),
    /// The answer did not arrive, so the request may or may not have taken effect.
    #[error("{}", Plain(.0))]
    Unanswered(String),
    /// The answer is not what was asked for.
    #[error("the answer makes no sense: {}", Plain(.0))]
    Garbled(String),
}

impl ApiError {
    pub(super) fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(status) => Some(status.code),
            _ => None,
        }
    }

    /// Whether trying again is unlikely to help, because the request or its sender is at fault.
    pub(super) fn is_lasting(&self) -> bool {
        matches!(self.code(), Some(400..=405 | 422))
    }

    /// How long to wait before the next attempt at a read, if the server was only too busy.
    pub(super) fn retry_after(&self, attempts: u32) -> Option<Duration> {
        match self {
            Self::Refused(status) if status.code == 429 && attempts < BUSY_ATTEMPTS => {
                let asked = status.details.as_ref().map_or(0, |it| it.retry_after_seconds);
                Some(Duration::from_secs(asked.clamp(attempts, 10).into()))
            }
            _ => None,
        }
    }

    pub(super) fn timed_out(limit: Duration) -> Self {
        Self::Unanswered(format!("no answer within {:.1} s", limit.as_secs_f64()))
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            // The outer layers say no more than "client error".
            kube::Error::Service(error) => {
                Self::Unanswered(anyhow::Error::from_boxed(error).root_cause().to_string())
            }
            other => Self::Unanswered(other.to_string()),
        }
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Garbled(error.to_string())
    }
}

/// A client of one server. Clones share its connections.
#[derive(Clone)]
pub(super) struct Api {
    config: Arc<Config>,
    client: Arc<Mutex<Client>>,
}

impl Api {
    /// Must be called inside the runtime.
    pub fn new(mut config: Config) -> Result<Self, ApiError> {
        // kube would otherwise repeat an eviction that a budget refused with 429, 15 times over.
        config.default_retry = false;
        let agent = concat!("kubetrial/", env!("CARGO_PKG_VERSION"));
        config.headers.push((header::USER_AGENT, HeaderValue::from_static(agent)));
        let client = Client::try_from(config.clone())?;
        Ok(Self { config: Arc::new(config), client: Arc::new(Mutex::new(client)) })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Reads a path, and tries again while the server is too busy.
    pub async fn read(&self, path: &str) -> Result<String, ApiError> {
        let mut attempts = 0;
        loop {
            let answer = self.send(Method::GET, path, None, READ_TIMEOUT).await;
            attempts += 1;
            match answer.as_ref().err().and_then(|error| error.retry_after(attempts)) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return answer,
            }
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        Ok(serde_json::from_str(&self.read(path).await?)?)
    }

    /// Sends a request exactly once.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        limit: Duration,
    ) -> Result<String, ApiError> {
        let (client, request) = (self.client()?, request(method, path, body)?);
        let answer = tokio::time::timeout(limit, exchange(&client, request)).await;
        answer.map_err(|_| ApiError::timed_out(limit))?
    }

    /// Opens an answer that goes on arriving. The caller bounds the time.
    pub async fn stream(&self, path: &str) -> Result<impl AsyncBufRead + use<>, ApiError> {
        let mut request = request(Method::GET, path, None)?;
        // kube decodes only the first event of a compressed watch.
        request.headers_mut().insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        Ok(self.client()?.request_stream(request).await?)
    }

    /// kube refreshes tokens, but leaves a credential plugin's certificate to its user.
    fn client(&self) -> Result<Client, ApiError> {
        let mut client = lock(&self.client);
        if client.valid_until().is_some_and(|end| end <= jiff::Timestamp::now()) {
            *client = Client::try_from(Config::clone(&self.config))?;
        }
        Ok(client.clone())
    }
}

/// kube's `request_text` takes a redirect for a success, and gives a proxy's JSON error the code 0.
async fn exchange(client: &Client, request: Request<Vec<u8>>) -> Result<String, ApiError> {
    let (head, body) = client.send(request.map(Into::into)).await?.into_parts();
    let text = String::from_utf8_lossy(&body.collect_bytes().await?).into_owned();
    if head.status.is_success() {
        return Ok(text);
    }
    let status = serde_json::from_str::<Status>(&text).ok().filter(|it| !it.message.is_empty());
    let status = status.unwrap_or_else(|| Status::failure(text.trim(), ""));
    Err(ApiError::Refused(status.with_code(head.status.as_u16()).boxed()))
}

fn request(method: Method, path: &str, body: Option<&Value>) -> Result<Request<Vec<u8>>, ApiError> {
    Request::builder()
        .method(method)
        .uri(path)
        .header(header::ACCEPT, "application/json")
        .header(header::CONTENT_TYPE, "application/json")
        .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
        .map_err(|error| ApiError::Unanswered(format!("cannot make the request: {error}")))
}

/// Makes text fit to be one segment of a path or one value of a query.
pub(super) fn escape(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}
