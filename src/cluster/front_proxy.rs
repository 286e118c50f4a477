//! The certificate by which an aggregated API server knows the API server.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};

/// The common name that the API server goes by.
pub const NAME: &str = "front-proxy-client";

/// It signs nothing but the API server's client certificate, and those that a test makes.
pub struct FrontProxy(CertifiedIssuer<'static, KeyPair>);

impl FrontProxy {
    pub fn generate() -> Result<Self, rcgen::Error> {
        authority("plimsoll-front-proxy").map(Self)
    }

    pub fn authority_pem(&self) -> String {
        self.0.pem()
    }

    /// A client certificate and its key, in PEM.
    pub fn identity(&self, name: &str) -> Result<String, rcgen::Error> {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate()?);
        params.distinguished_name.push(DnType::CommonName, name);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        Ok(params.signed_by(&key, &self.0)?.pem() + &key.serialize_pem())
    }
}

pub(super) fn authority(name: &str) -> Result<CertifiedIssuer<'static, KeyPair>, rcgen::Error> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    CertifiedIssuer::self_signed(params, KeyPair::generate()?)
}
