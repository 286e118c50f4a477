//! What AWS's clients and its mock agree on: services, signatures and instance states.

use std::{fmt, time::SystemTime};

use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningError, SigningSettings, sign},
    sign::v4,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    AutoScaling,
    Ec2,
}

impl Service {
    /// In a signature's scope.
    pub fn name(self) -> &'static str {
        match self {
            Self::AutoScaling => "autoscaling",
            Self::Ec2 => "ec2",
        }
    }

    pub fn version(self) -> &'static str {
        match self {
            Self::AutoScaling => "2011-01-01",
            Self::Ec2 => "2016-11-15",
        }
    }

    /// The parameter for an item of a list, counted from 1.
    pub fn item(self, list: &str, number: usize) -> String {
        match self {
            Self::AutoScaling => format!("{list}.member.{number}"),
            Self::Ec2 => format!("{list}.{number}"),
        }
    }

    pub fn throttling_code(self) -> &'static str {
        match self {
            Self::AutoScaling => "Throttling",
            Self::Ec2 => "RequestLimitExceeded",
        }
    }
}

/// Where AWS is, and who asks.
#[derive(Clone)]
pub struct Access {
    pub endpoint: String,
    pub region: String,
    pub key_id: String,
    pub secret: String,
    pub session_token: Option<String>,
}

/// All of a request that its signature covers.
pub struct Signable<'a> {
    pub service: &'a str,
    pub time: SystemTime,
    pub method: &'a str,
    pub url: &'a str,
    pub headers: Vec<(&'a str, &'a str)>,
    pub body: &'a [u8],
}

pub struct Signature {
    pub digest: String,
    /// To add to the request.
    pub headers: Vec<(String, String)>,
}

#[derive(Debug, thiserror::Error)]
pub enum SignatureError {
    #[error(transparent)]
    Scope(#[from] v4::signing_params::BuildError),
    #[error(transparent)]
    Request(#[from] SigningError),
}

impl Access {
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
    pub fn is_ending(self) -> bool {
        self >= Self::Terminating
    }
}

impl fmt::Display for Lifecycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
