//! Finds how a registry is spoken to, and with which credentials.

use std::time::Duration;

use docker_credential::DockerCredential;
use http::header::WWW_AUTHENTICATE;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use serde::Deserialize;

use super::{Failure, credentials};
use crate::network::is_loopback;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
pub(super) const READ_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) async fn open(
    reference: &Reference,
    operation: RegistryOperation,
) -> Result<(Client, RegistryAuth), Failure> {
    let authorities = credentials::authorities_for(reference.registry())?;
    let trusted = authorities.iter().map(|pem| reqwest::Certificate::from_pem_bundle(pem));
    let trusted = trusted.collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
    let http = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).tls_certs_merge(trusted);
    // A redirect would carry the identity token along.
    let http = http.redirect(reqwest::redirect::Policy::none()).build()?;
    let url = |scheme: &str| format!("{scheme}://{}/v2/", reference.resolve_registry());
    let greet = |scheme: &str| http.get(url(scheme)).send();

    // As for Docker, only this machine may go without TLS.
    let (protocol, greeting) = match greet("https").await.map_err(Failure::from) {
        Err(Failure::Unreachable(_)) if is_loopback(&url("http")) => {
            (ClientProtocol::Http, greet("http").await?)
        }
        greeting => (ClientProtocol::Https, greeting?),
    };
    let auth = match credentials::login_for(reference.registry()) {
        None => RegistryAuth::Anonymous,
        Some(DockerCredential::UsernamePassword(user, password)) => {
            RegistryAuth::Basic(user, password)
        }
        Some(DockerCredential::IdentityToken(token)) => {
            let actions = if operation == RegistryOperation::Push { "pull,push" } else { "pull" };
            let scope = format!("repository:{}:{actions}", reference.repository());
            exchange(&http, &greeting, &token, &scope).await?
        }
    };
    let as_pem = |data| Certificate { encoding: CertificateEncoding::Pem, data };
    let client = Client::try_from(ClientConfig {
        protocol,
        extra_root_certificates: authorities.into_iter().map(as_pem).collect(),
        use_monolithic_push: true,
        connect_timeout: Some(CONNECT_TIMEOUT),
        // A registry is silent for as long as an upload takes.
        read_timeout: (operation == RegistryOperation::Pull).then_some(READ_TIMEOUT),
        user_agent: concat!("kubetrial/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    })?;
    Ok((client, auth))
}

/// Trades an identity token for an access token, which oci-client cannot do.
async fn exchange(
    http: &reqwest::Client,
    greeting: &reqwest::Response,
    identity_token: &str,
    scope: &str,
) -> Result<RegistryAuth, Failure> {
    #[derive(Deserialize)]
    struct Grant {
        access_token: String,
    }

    let header = greeting.headers().get(WWW_AUTHENTICATE).and_then(|it| it.to_str().ok());
    let challenges = http_auth::parse_challenges(header.unwrap_or_default()).unwrap_or_default();
    let bearer = challenges.iter().find(|it| it.scheme.eq_ignore_ascii_case("Bearer"));
    let parameter = |name: &str| {
        let (_, value) = bearer?.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value.to_unescaped())
    };
    let Some(realm) = parameter("realm") else { return Ok(RegistryAuth::Anonymous) };
    let is_safe = |url: &reqwest::Url| url.scheme() == "https" || is_loopback(url.as_str());
    let realm = (realm.parse().ok().filter(is_safe)).ok_or_else(|| {
        Failure::Other("the registry's token service has no HTTPS address".into())
    })?;
    let form = [
        ("grant_type", "refresh_token"),
        ("refresh_token", identity_token),
        ("client_id", "kubetrial"),
        ("service", &parameter("service").unwrap_or_default()),
        ("scope", scope),
    ];
    let answer = http.post(realm).form(&form).send().await?;
    if answer.status().is_client_error() {
        return Err(Failure::Denied);
    }
    Ok(RegistryAuth::Bearer(answer.error_for_status()?.json::<Grant>().await?.access_token))
}
