//! A client for AWS's query protocol, with signing, paging, and backoff on throttling and server
//! errors.
//!
//! Only the SDK's signer is used, because its crate for EC2 would add minutes to every build.

use std::{
    collections::HashMap,
    time::{Duration, SystemTime},
};

use serde::de::DeserializeOwned;

use super::replies::{ErrorReply, Page};
use crate::{
    builtin::{Environment, Log},
    sys::http::local_client,
    time::{Actor, Moment, duration},
    wire::aws::{ClientConfig, Service, Signable, SignatureError},
};

const CONTENT_TYPE: (&str, &str) =
    ("content-type", "application/x-www-form-urlencoded; charset=utf-8");
/// The first backoff after a retryable error. It doubles with each further one.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// The longest backoff that a call sleeps through. A longer one would hold up the rest of the loop,
/// so the call fails instead.
const LONGEST_WAIT: Duration = Duration::from_secs(4);

#[derive(Debug, thiserror::Error)]
pub enum AwsError {
    #[error("could not reach AWS")]
    Transport(#[from] reqwest::Error),
    #[error("could not sign the request")]
    Signature(#[from] SignatureError),
    /// AWS answered with an error. `is_retryable` is set for throttling and server errors.
    #[error("{code}: {message}")]
    Refused { code: String, message: String, is_retryable: bool },
    /// The call was not sent, because this API action is in backoff.
    #[error("{0} is paused, because AWS has pushed back")]
    Paused(&'static str),
    #[error("could not read AWS's reply")]
    Reply(#[from] quick_xml::DeError),
}

/// One API call: its action and its form parameters.
#[derive(Clone)]
pub struct Query {
    service: Service,
    action: &'static str,
    parameters: Vec<(String, String)>,
}

impl Query {
    pub fn new(service: Service, action: &'static str) -> Self {
        Self { service, action, parameters: Vec::new() }
            .with("Action", action)
            .with("Version", service.version())
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.parameters.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn with_list(self, list: &str, values: &[impl ToString]) -> Self {
        let service = self.service;
        values.iter().zip(1..).fold(self, |query, (value, number)| {
            query.with(&service.item(list, number), value.to_string())
        })
    }
}

pub struct Client {
    http: reqwest::Client,
    config: ClientConfig,
    actor: Actor,
    log: Log,
    /// The length and the end of the last backoff, keyed by API action. An entry is removed once a
    /// call ends in anything but a retryable error.
    pauses: HashMap<&'static str, (Duration, Moment)>,
}

impl Client {
    pub fn new(env: &Environment, config: ClientConfig) -> Result<Self, AwsError> {
        Ok(Self {
            http: local_client(None)?,
            config,
            actor: env.actor.clone(),
            log: env.log.clone(),
            pauses: HashMap::new(),
        })
    }

    /// Returns the items of all pages of the reply.
    pub async fn all<T: DeserializeOwned>(&mut self, query: Query) -> Result<Vec<T>, AwsError> {
        let (mut items, mut next) = (Vec::new(), query.clone());
        loop {
            let page = self.page(&next).await?;
            items.extend(page.items.member);
            match page.next_token.filter(|token| !token.is_empty()) {
                Some(token) => next = query.clone().with("NextToken", token),
                None => return Ok(items),
            }
        }
    }

    pub async fn page<T: DeserializeOwned>(&mut self, query: &Query) -> Result<Page<T>, AwsError> {
        Ok(Page::parse(query.service, &self.call(query).await?)?)
    }

    /// Sends the query and returns the body of the reply. Retries while the backoff is short.
    pub async fn call(&mut self, query: &Query) -> Result<String, AwsError> {
        loop {
            let last = self.pauses.get(query.action).copied();
            match last.map(|(_, until)| until.saturating_sub(self.actor.clock().now())) {
                Some(wait) if wait > LONGEST_WAIT => return Err(AwsError::Paused(query.action)),
                Some(wait) => self.actor.sleep(wait).await,
                None => {}
            }
            let result = self.send(query).await;
            let Err(error @ AwsError::Refused { is_retryable: true, .. }) = &result else {
                self.pauses.remove(query.action);
                return result;
            };
            let pause = last.map_or(FIRST_PAUSE, |(length, _)| (length * 2).min(LONGEST_PAUSE));
            self.log.warn(format_args!(
                "Pausing {} for {}: {error}",
                query.action,
                duration::go(pause)
            ));
            self.pauses.insert(query.action, (pause, self.actor.clock().now() + pause));
            if pause > LONGEST_WAIT {
                return result;
            }
        }
    }

    async fn send(&self, query: &Query) -> Result<String, AwsError> {
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&query.parameters)
            .finish();
        let signature = self.config.sign(Signable {
            service: query.service.name(),
            time: SystemTime::now(),
            method: "POST",
            url: &self.config.endpoint,
            headers: vec![CONTENT_TYPE],
            body: body.as_bytes(),
        })?;
        let request = self.http.post(&self.config.endpoint).header(CONTENT_TYPE.0, CONTENT_TYPE.1);
        let request = signature
            .headers
            .into_iter()
            .fold(request, |request, (name, value)| request.header(name, value));
        let response = request.body(body).send().await?;
        let (status, body) = (response.status(), response.text().await?);
        if status.is_success() {
            return Ok(body);
        }
        let (code, message) =
            ErrorReply::parse(&body).unwrap_or_else(|| (status.to_string(), body));
        let is_retryable = status.is_server_error() || code == query.service.throttling_code();
        Err(AwsError::Refused { code, message, is_retryable })
    }
}
