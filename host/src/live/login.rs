//! Keeps a client whose credentials are current.
//!
//! kube renews a token that states its expiry. It neither asks again after a 401, nor renews a
//! credential plugin's certificate, nor takes the last newline off a token file.

use std::time::{Duration, Instant};

use http::HeaderValue;
use kube::{Client, Config};
use tokio::sync::Mutex;

use super::api::ApiError;

/// As often as client-go reads a token file.
const TOKEN_LIFE: Duration = Duration::from_secs(60);

pub(super) struct Login {
    pub config: Config,
    current: Mutex<Option<Credentials>>,
}

#[derive(Clone)]
pub(super) struct Credentials {
    pub client: Client,
    /// What the token file held.
    token: Option<String>,
    obtained: Instant,
}

impl Login {
    pub fn new(config: Config) -> Self {
        Self { config, current: Mutex::default() }
    }

    /// Whether asking again could give others.
    pub fn is_renewable(&self) -> bool {
        self.config.auth_info.exec.is_some() || self.config.auth_info.token_file.is_some()
    }

    /// Requests that were all refused with the same credentials share one renewal.
    pub async fn credentials(
        &self,
        refused: Option<&Credentials>,
    ) -> Result<Credentials, ApiError> {
        let mut current = self.current.lock().await;
        let is_good = |it: &&Credentials| {
            refused.is_none_or(|refused| refused.obtained != it.obtained)
                && it.client.valid_until().is_none_or(|end| end > jiff::Timestamp::now())
        };
        let good = current.as_ref().filter(is_good);
        if let Some(good) =
            good.filter(|it| it.token.is_none() || it.obtained.elapsed() < TOKEN_LIFE)
        {
            return Ok(good.clone());
        }
        // A file may be taken away once it has been read.
        let earlier = || current.as_ref().and_then(|it| it.token.clone());
        let token = self.read_token().or_else(|error| earlier().map(Some).ok_or(error))?;
        let client = match good.filter(|it| it.token == token) {
            Some(good) => good.client.clone(),
            None => self.client(token.clone()).await?,
        };
        Ok(current.insert(Credentials { client, token, obtained: Instant::now() }).clone())
    }

    fn read_token(&self) -> Result<Option<String>, ApiError> {
        let Some(file) = &self.config.auth_info.token_file else { return Ok(None) };
        let fault = |why: &dyn std::fmt::Display| ApiError::NoLogin(format!("{file}: {why}"));
        let text = std::fs::read_to_string(file).map_err(|error| fault(&error))?;
        match text.trim() {
            token if token.is_empty() || HeaderValue::from_str(token).is_err() => {
                Err(fault(&"expected a token on one line"))
            }
            token => Ok(Some(token.to_owned())),
        }
    }

    /// A credential plugin runs here, and may wait for a person.
    async fn client(&self, token: Option<String>) -> Result<Client, ApiError> {
        let mut config = self.config.clone();
        config.auth_info.token = token.map(Into::into).or(config.auth_info.token);
        let built = tokio::task::spawn_blocking(|| Client::try_from(config)).await;
        Ok(built.map_err(|_| ApiError::NoLogin("the token is malformed".into()))??)
    }
}
