//! A mock of AWS Auto Scaling and EC2, whose groups are also served as an external gRPC provider's.

mod calls;
pub mod catalogue;
mod externalgrpc;
mod fleet;
mod group;
mod outage;
mod protocol;

use std::{
    collections::{BTreeMap, HashMap},
    net::SocketAddr,
    sync::Arc,
};

use axum::{
    Router,
    body::Bytes,
    http::{StatusCode, header, request::Parts},
    routing::{any, get},
};
use parking_lot::Mutex;

use self::protocol::Request;
pub use self::{
    calls::{CALLS, Call},
    group::{Blueprint, Cause, Group, GroupConfig, Hook, Transition},
    outage::{Extent, Outage},
};
use super::{Context, InfraError, Launches, kubelet::Kubelets};
use crate::{
    k8s::object::{Labels, labels},
    record::{AwsCall, Change, Record},
    sys::http::Server,
    time::{Clock, Waker},
    wire::aws::Access,
};

const REGION: &str = "us-east-1";
/// Both the id and the secret. It opens nothing but a mock.
const KEY: &str = "plimsoll";

#[derive(Clone)]
pub struct Aws {
    pub access: Access,
    pub address: SocketAddr,
    pub grpc_address: SocketAddr,
    account: Arc<Mutex<Account>>,
    waker: Waker,
}

struct Account {
    clock: Clock,
    record: Record,
    groups: BTreeMap<String, Group>,
    /// By the call's name and, if they hit only the calls for one group, its name.
    outages: HashMap<(&'static str, Option<String>), Outage>,
    launches: Launches,
    serials: fleet::Serials,
}

impl Account {
    fn new(clock: &Clock, record: &Record) -> Self {
        Self {
            clock: clock.clone(),
            record: record.clone(),
            groups: BTreeMap::new(),
            outages: HashMap::new(),
            launches: Launches::default(),
            serials: fleet::Serials::default(),
        }
    }

    fn create(&mut self, config: GroupConfig) {
        let group = Group::new(config, self.groups.len() + 1, &self.clock, &self.record);
        self.groups.insert(group.config.name.clone(), group);
    }
}

impl Aws {
    pub(super) async fn start(
        context: &Context,
        kubelets: &Kubelets,
        launches: &Launches,
    ) -> Result<Self, InfraError> {
        let (server, grpc_server) = (Server::bind().await?, Server::bind().await?);
        let actor = context.clock.actor("the mock AWS");
        let aws = Self {
            address: server.address,
            access: Access {
                endpoint: format!("http://{}", server.address),
                region: REGION.to_owned(),
                key_id: KEY.to_owned(),
                secret: KEY.to_owned(),
                session_token: None,
            },
            grpc_address: grpc_server.address,
            account: Arc::new(Mutex::new(Account {
                launches: launches.clone(),
                serials: fleet::Serials::beside(context.reflectors.strangers.clone()),
                ..Account::new(&context.clock, &context.record)
            })),
            waker: actor.waker(),
        };
        context.spawn("AWS", server.serve(aws.routes(), None));
        context.spawn("gRPC provider", grpc_server.serve_http2(externalgrpc::routes(aws.clone())));
        let fleet = fleet::Fleet { aws: aws.clone(), kubelets: kubelets.clone() };
        context.simulate("AWS", actor, fleet);
        Ok(aws)
    }

    /// What points a client at the mock, if its SDK knows of `AWS_ENDPOINT_URL`.
    pub fn environment(&self) -> Labels {
        let Access { endpoint, region, key_id, secret, .. } = &self.access;
        labels([
            ("AWS_ENDPOINT_URL", endpoint.as_str()),
            ("AWS_REGION", region),
            ("AWS_DEFAULT_REGION", region),
            ("AWS_ACCESS_KEY_ID", key_id),
            ("AWS_SECRET_ACCESS_KEY", secret),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT", endpoint),
        ])
    }

    pub fn create_group(&self, config: GroupConfig) {
        self.change(|account| account.create(config));
    }

    /// `None` if there is no such group.
    pub fn change_group<T>(&self, name: &str, change: impl FnOnce(&mut Group) -> T) -> Option<T> {
        self.change(|account| account.groups.get_mut(name).map(change))
    }

    /// Replaces the call's outage, or ends it. With no group, that of each group too.
    pub fn set_outage(&self, call: &Call, group: Option<String>, outage: Option<Outage>) {
        let outages = &mut self.account.lock().outages;
        outages.retain(|(name, own), _| *name != call.name || (group.is_some() && *own != group));
        outages.extend(outage.map(|outage| ((call.name, group), outage)));
    }

    fn routes(&self) -> Router {
        let aws = self.clone();
        let query = async move |head: Parts, body: Bytes| {
            let (status, xml) = aws.answer(&head, &body);
            (status, [(header::CONTENT_TYPE, "text/xml")], xml)
        };
        // A group with EKS's labels makes upstream ask there for more.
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
        let outcome = protocol::verify(&self.access, request.service, head, body).and_then(|()| {
            self.change(|account| {
                let groups = calls::groups_named(account, &request);
                let outcome = calls::perform(account, &request);
                account.record.push(Change::AwsCall(AwsCall {
                    action: request.action().to_owned(),
                    groups: groups.clone(),
                    desired_capacity: request.optional("DesiredCapacity").ok().flatten(),
                    error: outcome.as_ref().err().map(|refusal| refusal.code.clone()),
                }));
                if outcome.is_ok() {
                    account.follow_call(request.action(), &groups);
                }
                outcome
            })
        });
        protocol::reply(request.service, request.action(), outcome)
    }

    fn change<T>(&self, change: impl FnOnce(&mut Account) -> T) -> T {
        let mut account = self.account.lock();
        let result = change(&mut account);
        account.groups.values_mut().for_each(Group::publish);
        self.waker.wake();
        result
    }
}
