//! What AWS's clients and its mock agree on: services, signatures and instance states.

use std::{fmt, time::SystemTime};

use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningError, SigningSettings, sign},
    sign::v4,
};
use serde::{Deserialize, Serialize};

/// An AWS service that the mock serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    AutoScaling,
    Ec2,
}

impl Service {
    /// The service's name in the credential scope of a signature.
    pub fn name(self) -> &'static str {
        match self {
            Self::AutoScaling => "autoscaling",
            Self::Ec2 => "ec2",
        }
    }

    /// The API version, as in a request's `Version` parameter.
    pub fn version(self) -> &'static str {
        match self {
            Self::AutoScaling => "2011-01-01",
            Self::Ec2 => "2016-11-15",
        }
    }

    /// The name of the query parameter for item `number` of a list, counted from 1.
    pub fn item(self, list: &str, number: usize) -> String {
        match self {
            Self::AutoScaling => format!("{list}.member.{number}"),
            Self::Ec2 => format!("{list}.{number}"),
        }
    }

    /// The error code with which the service throttles a client.
    pub fn throttling_code(self) -> &'static str {
        match self {
            Self::AutoScaling => "Throttling",
            Self::Ec2 => "RequestLimitExceeded",
        }
    }
}

/// The endpoint, region and credentials with which a client calls AWS.
#[derive(Clone)]
pub struct ClientConfig {
    pub endpoint: String,
    pub region: String,
    pub key_id: String,
    pub secret: String,
    pub session_token: Option<String>,
}

/// The parts of a request that its signature covers.
pub struct Signable<'a> {
    pub service: &'a str,
    pub time: SystemTime,
    pub method: &'a str,
    pub url: &'a str,
    pub headers: Vec<(&'a str, &'a str)>,
    pub body: &'a [u8],
}

/// The result of signing a request.
pub struct Signature {
    /// The signature itself, in hexadecimal.
    pub digest: String,
    /// The headers to add to the request.
    pub headers: Vec<(String, String)>,
}

#[derive(Debug, thiserror::Error)]
pub enum SignatureError {
    #[error(transparent)]
    Scope(#[from] v4::signing_params::BuildError),
    #[error(transparent)]
    Request(#[from] SigningError),
}

impl ClientConfig {
    /// Signs a request with Signature Version 4.
    pub fn sign(&self, request: Signable<'_>) -> Result<Signature, SignatureError> {
        let token = self.session_token.clone();
        let identity = aws_credential_types::Credentials::new(
            &self.key_id,
            &self.secret,
            token,
            None,
            "given",
        )
        .into();
        let mut settings = SigningSettings::default();
        settings.excluded_headers = None;
        let scope = v4::SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(request.service);
        let parameters = scope.time(request.time).settings(settings).build()?.into();
        let body = SignableBody::Bytes(request.body);
        let signable =
            SignableRequest::new(request.method, request.url, request.headers.into_iter(), body)?;
        let (instructions, digest) = sign(signable, &parameters)?.into_parts();
        let headers =
            instructions.headers().map(|(name, value)| (name.to_owned(), value.to_owned()));
        Ok(Signature { digest, headers: headers.collect() })
    }
}

/// The state of an instance in its auto scaling group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lifecycle {
    Pending,
    #[serde(rename = "Pending:Wait")]
    PendingWait,
    #[serde(rename = "Pending:Proceed")]
    PendingProceed,
    InService,
    Terminating,
    #[serde(rename = "Terminating:Wait")]
    TerminatingWait,
    #[serde(rename = "Terminating:Proceed")]
    TerminatingProceed,
}

impl Lifecycle {
    /// Whether this is one of the `Terminating` states.
    pub fn is_ending(self) -> bool {
        self >= Self::Terminating
    }
}

impl fmt::Display for Lifecycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
