//! Requests to the API server, as plain JSON.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::{AsyncBufRead, TryStreamExt};
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use kube::Config;
use kube::client::Body;
use kube::core::Status;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::lock;
use super::login::Login;
use super::rbac::rule_for;
use crate::network::root_cause;
use crate::text::{Plain, shorten};

/// The API server's own limit for a request.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const BUSY_ATTEMPTS: u32 = 4;
const LONGEST_RETRY_AFTER_SECONDS: u32 = 300;
/// An API server that has just started refuses all, until it has read its roles and accounts.
const START_UP: Duration = Duration::from_secs(30);

/// Why a request brought no answer that can be used.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum ApiError {
    /// The server said no.
    #[error("{} (status {})", Plain(&shorten(.0.message.clone(), 1000)), .0.code)]
    Refused(Box<Status>),
    /// The answer did not arrive, so the request may or may not have taken effect.
    #[error("{}", Plain(.0))]
    Unanswered(String),
    /// No credentials could be had, so nothing was sent.
    #[error("no credentials: {}", Plain(&shorten(.0.clone(), 1000)))]
    NoLogin(String),
    /// The server's certificate was not accepted, so nothing was sent.
    #[error("{}", Plain(.0))]
    Untrusted(String),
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
        matches!(self, Self::Untrusted(_)) || matches!(self.code(), Some(400..=405 | 422))
    }

    /// Whether the server is down, by its silence or by the word of a proxy before it.
    fn is_outage(&self) -> bool {
        matches!(self, Self::Unanswered(_)) || matches!(self.code(), Some(502..=504))
    }

    /// How long to wait before the next attempt at a read, if the server was only too busy.
    pub(super) fn retry_after(&self, attempts: u32) -> Option<Duration> {
        let Self::Refused(status) = self else { return None };
        let asked = status.details.as_ref().map_or(0, |it| it.retry_after_seconds);
        let is_busy = status.code == 429 || status.code >= 500 && asked > 0;
        (is_busy && attempts < BUSY_ATTEMPTS)
            .then(|| Duration::from_secs(asked.clamp(attempts, LONGEST_RETRY_AFTER_SECONDS).into()))
    }

    pub(super) fn timed_out(limit: Duration) -> Self {
        Self::Unanswered(format!("no answer within {:.1} s", limit.as_secs_f64()))
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            kube::Error::Auth(error) => Self::NoLogin(error.to_string()),
            kube::Error::Service(error) => {
                // The outer layers say no more than "client error".
                let cause = root_cause(&*error);
                match cause.downcast_ref() {
                    Some(rustls::Error::InvalidCertificate(_)) => {
                        Self::Untrusted(cause.to_string())
                    }
                    _ if error.is::<kube::client::AuthError>() => Self::NoLogin(error.to_string()),
                    _ => Self::Unanswered(cause.to_string()),
                }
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
    login: Arc<Login>,
    last_outage: Arc<Mutex<Option<Instant>>>,
}

impl Api {
    pub fn new(mut config: Config) -> Self {
        // kube would otherwise repeat an eviction that a budget refused with 429, 15 times over.
        config.default_retry = false;
        let agent = concat!("kubetrial/", env!("CARGO_PKG_VERSION"));
        config.headers.push((header::USER_AGENT, HeaderValue::from_static(agent)));
        Self { login: Arc::new(Login::new(config)), last_outage: Arc::default() }
    }

    pub fn config(&self) -> &Config {
        &self.login.config
    }

    /// Whether the error is more likely one of the set-up than one that will pass.
    pub fn blames_set_up(&self, error: &ApiError) -> bool {
        error.is_lasting() && lock(&self.last_outage).is_none_or(|it| it.elapsed() > START_UP)
    }

    fn note(&self, error: &ApiError) {
        if error.is_outage() {
            *lock(&self.last_outage) = Some(Instant::now());
        }
    }

    /// Gets the credentials now, with no limit on the time, since a person may have to give them.
    pub async fn log_in(&self) -> Result<(), ApiError> {
        self.login.credentials(None).await.map(drop)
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

    /// Sends a request so that it takes effect at most once.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        limit: Duration,
    ) -> Result<String, ApiError> {
        let exchange = async { text_of(self.answer(&request(method, path, body)?).await?).await };
        let answer = tokio::time::timeout(limit, exchange).await;
        answer.unwrap_or_else(|_| Err(ApiError::timed_out(limit))).inspect_err(|it| self.note(it))
    }

    /// Opens an answer that goes on arriving. The caller bounds the time.
    pub async fn stream(&self, path: &str) -> Result<impl AsyncBufRead + use<>, ApiError> {
        let mut request = request(Method::GET, path, None)?;
        // kube decodes only the first event of a compressed watch.
        request.headers_mut().insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let answer = self.answer(&request).await.inspect_err(|it| self.note(it))?;
        Ok(answer.into_body().into_data_stream().map_err(io::Error::other).into_async_read())
    }

    /// kube's own methods take a redirect for a success, give a proxy's JSON error the code 0, and
    /// lose `Retry-After`.
    async fn answer(&self, request: &Request<Vec<u8>>) -> Result<Response<Body>, ApiError> {
        let credentials = self.login.credentials(None).await?;
        let mut answer = credentials.client.send(request.clone().map(Into::into)).await?;
        if answer.status() == StatusCode::UNAUTHORIZED && self.login.is_renewable() {
            let renewed = self.login.credentials(Some(&credentials)).await?;
            answer = renewed.client.send(request.clone().map(Into::into)).await?;
        }
        match answer.status().is_success() {
            true => Ok(answer),
            false => Err(ApiError::Refused(refusal(request, answer).await?.boxed())),
        }
    }
}

async fn text_of(answer: Response<Body>) -> Result<String, ApiError> {
    Ok(String::from_utf8_lossy(&answer.into_body().collect_bytes().await?).into_owned())
}

async fn refusal(request: &Request<Vec<u8>>, answer: Response<Body>) -> Result<Status, ApiError> {
    let (code, pause) = (answer.status(), answer.headers().get(header::RETRY_AFTER));
    let pause = pause.and_then(|it| it.to_str().ok()?.parse::<u32>().ok());
    let text = text_of(answer).await?;
    let status = serde_json::from_str::<Status>(&text).ok().filter(|it| !it.message.is_empty());
    let mut status = status.unwrap_or_else(|| Status::failure(text.trim(), ""));
    if let Some(seconds) = pause {
        let details = status.details.take().map_or_else(|| serde_json::from_str("{}"), Ok)?;
        status.details.insert(details).retry_after_seconds = seconds;
    }
    if code == StatusCode::FORBIDDEN
        && let Some(rule) = rule_for(request.method(), &request.uri().to_string())
    {
        status.message += &format!("; the request needs the rule {rule}");
    }
    Ok(status.with_code(code.as_u16()))
}

fn request(method: Method, path: &str, body: Option<&Value>) -> Result<Request<Vec<u8>>, ApiError> {
    let media_type = match body {
        Some(Value::Array(_)) => "application/json-patch+json",
        _ if method == Method::PATCH => "application/strategic-merge-patch+json",
        _ => "application/json",
    };
    Request::builder()
        .method(method)
        .uri(path)
        .header(header::ACCEPT, "application/json")
        .header(header::CONTENT_TYPE, media_type)
        .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
        .map_err(|error| ApiError::Unanswered(format!("cannot make the request: {error}")))
}

/// Makes text fit to be one segment of a path or one value of a query.
pub(super) fn escape(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}
