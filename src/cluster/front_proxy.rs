//! The client certificate by which an aggregated API server authenticates the API server.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};

/// The common name in the API server's client certificate.
pub const NAME: &str = "front-proxy-client";

/// The front proxy's certificate authority. It signs only the API server's client certificate, and
/// those that a test makes.
pub struct FrontProxy(CertifiedIssuer<'static, KeyPair>);

impl FrontProxy {
    pub fn generate() -> Result<Self, rcgen::Error> {
        authority("plimsoll-front-proxy").map(Self)
    }

    pub fn authority_pem(&self) -> String {
        self.0.pem()
    }

    /// Issues a client certificate with this common name, and returns it with its key, in PEM.
    pub fn identity(&self, name: &str) -> Result<String, rcgen::Error> {
        let (mut params, key) = (CertificateParams::default(), new_key()?);
        params.distinguished_name.push(DnType::CommonName, name);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        Ok(params.signed_by(&key, &self.0)?.pem() + &key.serialize_pem())
    }
}

/// Generates a self-signed certificate authority with this common name.
pub(super) fn authority(name: &str) -> Result<CertifiedIssuer<'static, KeyPair>, rcgen::Error> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    CertifiedIssuer::self_signed(params, new_key()?)
}

/// Makes a P-256 key. rcgen's default is P-384, with which every TLS handshake takes several times as long.
pub fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}
