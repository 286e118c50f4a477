//! Front-proxy authentication, which admits only the API server. The API server has already
//! authorised each request that it passes on.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Router,
    extract::Request,
    http::StatusCode,
    middleware::{self, Next},
    response::IntoResponse,
};
use k8s_openapi::api::core::v1::ConfigMap;
use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{VerifierBuilderError, WebPkiClientVerifier},
};

use super::reply::failure;
use crate::{
    k8s::{
        client::{Kube, KubeError, Target},
        names::front_proxy::{ALLOWED_NAMES, AUTHORITY, CONFIG_MAP, NAMESPACE},
    },
    sys::http::{ClientCertificate, local_crypto},
};

/// The object identifier of X.509's common name attribute.
const COMMON_NAME: [u64; 4] = [2, 5, 4, 3];

#[derive(Debug, thiserror::Error)]
pub enum FrontProxyError {
    #[error(transparent)]
    Api(#[from] KubeError),
    #[error(
        "ConfigMap {NAMESPACE}/{CONFIG_MAP} has no usable {0}; start the API server with its \
         --requestheader flags"
    )]
    Unconfigured(&'static str),
    #[error("could not set up the check of client certificates")]
    Verifier(#[from] VerifierBuilderError),
    #[error("could not serve with this certificate and key")]
    Tls(#[from] rustls::Error),
}

/// The client certificates that identify the API server when it proxies a request.
pub struct FrontProxy {
    authorities: Arc<RootCertStore>,
    /// The allowed common names. If the list is empty, any certificate from the authorities will
    /// do.
    names: Vec<String>,
}

impl FrontProxy {
    /// Reads the authorities and the allowed names from the ConfigMap that the API server
    /// publishes.
    pub async fn of_cluster(kube: &Kube) -> Result<Self, FrontProxyError> {
        let map = kube.get::<ConfigMap>(&Target::new::<ConfigMap>(NAMESPACE, CONFIG_MAP)).await?;
        Self::new(&map.and_then(|map| map.data).unwrap_or_default())
    }

    fn new(data: &BTreeMap<String, String>) -> Result<Self, FrontProxyError> {
        let pem = data.get(AUTHORITY).map_or(&[][..], String::as_bytes);
        let mut authorities = RootCertStore::empty();
        authorities.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
        if authorities.is_empty() {
            return Err(FrontProxyError::Unconfigured(AUTHORITY));
        }
        let names = serde_json::from_str(data.get(ALLOWED_NAMES).map_or("[]", String::as_str));
        let names = names.map_err(|_| FrontProxyError::Unconfigured(ALLOWED_NAMES))?;
        Ok(Self { authorities: Arc::new(authorities), names })
    }

    /// Builds the server's TLS configuration. A client with no certificate gets through the
    /// handshake, so that an HTTP reply can tell it why it is refused.
    pub fn tls(
        &self,
        certificate: CertificateDer<'static>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Arc<ServerConfig>, FrontProxyError> {
        let verifier =
            WebPkiClientVerifier::builder_with_provider(self.authorities.clone(), local_crypto());
        let tls = ServerConfig::builder_with_provider(local_crypto())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier.allow_unauthenticated().build()?)
            .with_single_cert(vec![certificate], key)?;
        Ok(Arc::new(tls))
    }

    /// Wraps `routes` so that any client but the API server gets a 401.
    pub fn guard(self, routes: Router) -> Router {
        let proxy = Arc::new(self);
        routes.layer(middleware::from_fn(move |request: Request, next: Next| {
            let is_admitted = proxy.admits(request.extensions().get());
            async move {
                if is_admitted {
                    return next.run(request).await;
                }
                failure(StatusCode::UNAUTHORIZED, "ask through the API server").into_response()
            }
        }))
    }

    fn admits(&self, certificate: Option<&ClientCertificate>) -> bool {
        certificate.is_some_and(|ClientCertificate(certificate)| {
            self.names.is_empty()
                || common_name(certificate).is_some_and(|name| self.names.contains(&name))
        })
    }
}

fn common_name(certificate: &CertificateDer<'_>) -> Option<String> {
    let certificate = webpki::EndEntityCert::try_from(certificate).ok()?;
    let subject = yasna::construct_der(|der| {
        der.write_sequence(|parts| parts.next().write_der(certificate.subject()));
    });
    let mut name = None;
    let mut attribute = |der: yasna::BERReader<'_, '_>| {
        der.read_sequence(|pair| {
            let (kind, value) = (pair.next().read_oid()?, pair.next().read_tagged_der()?);
            if kind.components()[..] == COMMON_NAME {
                name = String::from_utf8(value.value().to_vec()).ok();
            }
            Ok(())
        })
    };
    yasna::parse_der(&subject, |der| der.read_sequence_of(|part| part.read_set_of(&mut attribute)))
        .ok()?;
    name
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DnType, KeyPair};

    use super::*;
    use crate::k8s::object::labels;

    fn certificate(common_name: &str) -> rcgen::Certificate {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::OrganizationName, "proxy");
        params.distinguished_name.push(DnType::CommonName, common_name);
        params.self_signed(&KeyPair::generate().unwrap()).unwrap()
    }

    #[test]
    fn only_the_common_name_counts_and_an_empty_list_admits_any() {
        let pem = certificate("authority").pem();
        let proxy = |names| {
            FrontProxy::new(&labels([(AUTHORITY, pem.as_str()), (ALLOWED_NAMES, names)])).unwrap()
        };
        let client = |name| ClientCertificate(certificate(name).der().clone());
        assert!(proxy(r#"["proxy"]"#).admits(Some(&client("proxy"))));
        assert!(!proxy(r#"["proxy"]"#).admits(Some(&client("other"))));
        assert!(proxy("[]").admits(Some(&client("other"))));
        assert!(!proxy("[]").admits(None));
    }

    #[test]
    fn a_cluster_with_no_front_proxy_is_refused() {
        let error = FrontProxy::new(&BTreeMap::new()).err().unwrap();
        assert!(error.to_string().contains("--requestheader"));
    }
}
