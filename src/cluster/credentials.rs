//! The keys and the token of one control plane. They live as long as it does.

use std::{net::IpAddr, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::CertificateParams;
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};
use serde_json::json;

use super::front_proxy::{self, FrontProxy};

/// The namespace of the Services through which the API server reaches a metrics pipeline.
pub const SERVICE_NAMESPACE: &str = "kube-system";

#[derive(Debug, thiserror::Error)]
pub enum CredentialsError {
    #[error("could not make a certificate")]
    Certificate(#[from] rcgen::Error),
    #[error("could not set up TLS")]
    Tls(#[from] rustls::Error),
}

/// The certificates, keys and token that are generated for one cluster.
pub struct Credentials {
    /// The address on which the cluster reaches our servers.
    pub host: IpAddr,
    /// A bearer token with every right. In a kind or existing cluster, only our own servers accept
    /// it.
    pub token: String,
    /// The certificate of the CA that signed the serving certificate.
    pub authority_der: Vec<u8>,
    pub authority_pem: String,
    /// The TLS configuration for all of our servers for this cluster. Its certificate covers
    /// `host`, loopback and the Services in [`SERVICE_NAMESPACE`].
    pub tls: Arc<ServerConfig>,
    /// The serving certificate that `tls` uses.
    pub certificate_pem: String,
    pub key_pem: String,
    pub certificate_der: Vec<u8>,
    /// The serving certificate's private key, in PKCS #8.
    pub key_der: Vec<u8>,
    pub front_proxy: FrontProxy,
    /// The client certificate and key with which the API server calls an aggregated API server.
    pub(super) proxy_identity_pem: String,
    /// The private key that signs service account tokens.
    pub(super) signing_key_pem: String,
    /// The public key that verifies service account tokens.
    pub(super) verifying_key_pem: String,
}

impl Credentials {
    pub fn generate(host: IpAddr) -> Result<Self, CredentialsError> {
        let authority = front_proxy::authority("plimsoll-authority")?;
        let service = format!("*.{SERVICE_NAMESPACE}.svc");
        let names =
            ["127.0.0.1", "::1", "localhost", &service, &host.to_string()].map(String::from);
        let key = front_proxy::new_key()?;
        let certificate = CertificateParams::new(names)?.signed_by(&key, &authority)?;
        let tls = ServerConfig::builder_with_provider(crate::sys::http::local_crypto())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.der().clone()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            )?;

        let (signing_key, front_proxy) = (front_proxy::new_key()?, FrontProxy::generate()?);
        Ok(Self {
            host,
            token: hex::encode(rand::random::<[u8; 24]>()),
            authority_der: authority.der().to_vec(),
            authority_pem: authority.pem(),
            tls: Arc::new(tls),
            certificate_pem: certificate.pem(),
            key_pem: key.serialize_pem(),
            certificate_der: certificate.der().to_vec(),
            key_der: key.serialize_der(),
            proxy_identity_pem: front_proxy.identity(front_proxy::NAME)?,
            front_proxy,
            signing_key_pem: signing_key.serialize_pem(),
            verifying_key_pem: signing_key.public_key_pem(),
        })
    }

    /// Returns an admin's kubeconfig for an API server on this loopback port.
    pub fn kubeconfig(&self, port: u16) -> String {
        let cluster = json!({
            "server": format!("https://127.0.0.1:{port}"),
            "certificate-authority-data": BASE64_STANDARD.encode(&self.authority_pem),
        });
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "plimsoll",
            "clusters": [{"name": "plimsoll", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            "contexts": [{"name": "plimsoll", "context": {"cluster": "plimsoll", "user": "admin"}}],
        });
        format!("{kubeconfig:#}\n")
    }
}
