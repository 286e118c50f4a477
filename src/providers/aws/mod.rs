//! A mock of AWS Auto Scaling and EC2. A group is an auto scaling group.

pub(super) mod account;
mod calls;
mod columns;
mod fleet;
pub(super) mod group;
mod instance;
mod losses;
mod mix;
mod outage;
mod protocol;
mod scale_in;
pub(super) mod served;

use std::{io, net::SocketAddr};

use axum::{
    Router,
    body::Bytes,
    http::{StatusCode, header, request::Parts},
    routing::{any, get},
};

use self::protocol::Request;
pub use self::{
    calls::{CALLS, Call},
    columns::conflict,
    group::{Blueprint, Cause, Group, Hook, Transition},
    outage::{CallOutage, OutageScope},
};
use crate::{
    k8s::{names::tag, object::labels},
    providers::{
        ClientSettings, Descriptor, Provider,
        aws::{
            account::{Account, SharedAccount},
            served::AccountServer,
        },
    },
    record::{Change, CloudCall},
    sim::{Context, Platform, Simulators},
    sys::http::Server,
    wire::aws::ClientConfig,
};

const REGION: &str = "us-east-1";
/// The mock's access key id, and also its secret key. It gives access to nothing else.
const KEY: &str = "plimsoll";

pub const PROVIDER: Provider = Provider(&Descriptor {
    name: "aws",
    help: "Auto scaling groups in the mock AWS",
    a_group: "an auto scaling group",
    groups: "auto scaling groups",
    table_step: "AWS auto scaling groups:",
    columns: &columns::ALL,
    check_name: |_| Ok(()),
    platform: Some(Platform::Aws),
    group_kind: None,
    kinds: &[],
    crds: Vec::new,
    has_minimum: true,
    operator_bounds: None,
    is_served_by_harness: true,
    variables: &["AWS_ENDPOINT", "AWS_REGION"],
    settings: &["nodes"],
    object_settings: &[],
    fixed_timers: &["aws-refresh"],
    cloud_provider: "aws",
    discovery: Some(|| format!("asg:tag={}", tag::ENABLED)),
    start: |context, simulators| {
        Box::pin(async { Ok(Box::new(Aws::start(context, simulators).await?) as _) })
    },
});

/// The mock's HTTP server, and the account behind it.
#[derive(Clone)]
pub struct Aws {
    pub account: SharedAccount,
    /// The region and the keys that a request must be signed with.
    client_config: ClientConfig,
    port: u16,
}

impl AccountServer for Aws {
    fn account(&self) -> &SharedAccount {
        &self.account
    }

    fn port(&self) -> u16 {
        self.port
    }

    fn client_settings(&self, address: SocketAddr) -> ClientSettings {
        let endpoint = &*format!("http://{address}");
        let environment = labels([
            ("AWS_ENDPOINT_URL", endpoint),
            ("AWS_REGION", REGION),
            ("AWS_DEFAULT_REGION", REGION),
            ("AWS_ACCESS_KEY_ID", KEY),
            ("AWS_SECRET_ACCESS_KEY", KEY),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT", endpoint),
        ]);
        // An older SDK ignores AWS_ENDPOINT_URL. Its calls then end at the mock, which is no proxy.
        let mut safeguards = labels([("HTTP_PROXY", endpoint), ("HTTPS_PROXY", endpoint)]);
        safeguards.extend(environment.clone());
        let variables = labels([("AWS_ENDPOINT", endpoint), ("AWS_REGION", REGION)]);
        ClientSettings { variables, environment, safeguards }
    }
}

impl Aws {
    async fn start(context: &Context, simulators: &Simulators) -> io::Result<Self> {
        let server = Server::bind().await?;
        let client_config = ClientConfig {
            endpoint: format!("http://{}", server.address),
            region: REGION.to_owned(),
            key_id: KEY.to_owned(),
            secret: KEY.to_owned(),
            session_token: None,
        };
        let account = SharedAccount::start(PROVIDER, context, simulators);
        let aws = Self { account, client_config, port: server.address.port() };
        context.spawn("AWS", server.serve(aws.routes(), None));
        Ok(aws)
    }

    /// Replaces a call's outage, or with `None` ends it. With no `group`, the outages of that call
    /// for single groups end too.
    pub fn set_outage(&self, call: &Call, group: Option<String>, outage: Option<CallOutage>) {
        self.account.change(|Account { outages, .. }| {
            outages
                .retain(|(name, own), _| *name != call.name || (group.is_some() && *own != group));
            outages.extend(outage.map(|outage| ((call.name, group), outage)));
        });
    }

    fn routes(&self) -> Router {
        let aws = self.clone();
        let query = async move |head: Parts, body: Bytes| {
            let (status, xml) = aws.answer(&head, &body);
            (status, [(header::CONTENT_TYPE, "text/xml")], xml)
        };
        // Upstream's autoscaler asks the EKS API about any group that has EKS's labels.
        let eks = async || {
            let kind = [("x-amzn-errortype", "ResourceNotFoundException")];
            (StatusCode::NOT_FOUND, kind, r#"{"message": "No node group found."}"#)
        };
        Router::new()
            .route("/", any(query))
            .route("/clusters/{cluster}/node-groups/{group}", get(eks))
    }

    fn answer(&self, head: &Parts, body: &[u8]) -> (StatusCode, String) {
        let request = Request::parse(head.uri.query().unwrap_or_default(), body);
        let outcome =
            protocol::verify(&self.client_config, request.service, head, body).and_then(|()| {
                self.account.serve(|account| {
                    let groups = calls::groups_named(account, &request);
                    let outcome = calls::perform(account, &request);
                    account.record.push(Change::CloudCall(CloudCall {
                        action: request.action().to_owned(),
                        groups: groups.clone(),
                        desired_capacity: request.optional("DesiredCapacity").ok().flatten(),
                        error: outcome
                            .as_ref()
                            .err()
                            .map(|error_response| error_response.code.clone()),
                    }));
                    if outcome.is_ok() {
                        account.apply_next_capacity(request.action(), &groups);
                    }
                    outcome
                })
            });
        protocol::reply(request.service, request.action(), outcome)
    }
}
