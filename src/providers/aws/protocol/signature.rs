//! Checking a request's Signature Version 4, by signing the request again.
//!
//! The request's time is not checked, since a stepped clock runs ahead of the wall clock.

use axum::http::request::Parts;
use jiff::{civil::DateTime, tz::TimeZone};

use super::ErrorResponse;
use crate::wire::aws::{ClientConfig, Service, Signable};

pub fn verify(
    account: &ClientConfig,
    service: Service,
    head: &Parts,
    body: &[u8],
) -> Result<(), ErrorResponse> {
    // EC2 does not say what was wrong.
    let error_response = |code, message: &str| {
        ErrorResponse::new(if service == Service::Ec2 { "AuthFailure" } else { code }, message)
    };
    let header = |name: &str| head.headers.get(name)?.to_str().ok();
    let authorization = header("authorization").ok_or_else(|| {
        error_response("MissingAuthenticationToken", "Request is missing Authentication Token")
    })?;
    let incomplete = || {
        error_response(
            "IncompleteSignature",
            "The Authorization or X-Amz-Date header is malformed.",
        )
    };
    let field = |name: &str| {
        let mut fields = authorization.strip_prefix("AWS4-HMAC-SHA256 ")?.split(',');
        fields.find_map(|field| field.trim().strip_prefix(name)?.strip_prefix('='))
    };

    let scope: Vec<_> = field("Credential").ok_or_else(incomplete)?.split('/').collect();
    let [key_id, _, region, scoped_service, "aws4_request"] = scope[..] else {
        return Err(incomplete());
    };
    if key_id != account.key_id {
        return Err(error_response(
            "InvalidClientTokenId",
            "The security token included in the request is invalid.",
        ));
    } else if scoped_service != service.name() {
        let message =
            format!("Credential should be scoped to correct service: '{}'.", service.name());
        return Err(error_response("SignatureDoesNotMatch", &message));
    }
    let time =
        header("x-amz-date").and_then(|text| DateTime::strptime("%Y%m%dT%H%M%SZ", text).ok());
    let time = time.and_then(|time| TimeZone::UTC.to_timestamp(time).ok());
    let time = time.filter(|time| time.as_second() >= 0).ok_or_else(incomplete)?;
    let signed = field("SignedHeaders").ok_or_else(incomplete)?.split(';');
    let signed =
        signed.filter(|name| *name != "x-amz-date").map(|name| Some((name, header(name)?)));
    let request = Signable {
        service: service.name(),
        time: time.into(),
        method: head.method.as_str(),
        url: &format!(
            "{}{}",
            account.endpoint,
            head.uri.path_and_query().map_or("/", |path| path.as_str())
        ),
        headers: signed.collect::<Option<_>>().ok_or_else(incomplete)?,
        body,
    };
    let expected = ClientConfig { region: region.to_owned(), ..account.clone() }
        .sign(request)
        .map_err(|_| incomplete())?;
    if field("Signature") != Some(&expected.digest) {
        let message =
            "The request signature we calculated does not match the signature you provided.";
        return Err(error_response("SignatureDoesNotMatch", message));
    }
    Ok(())
}
