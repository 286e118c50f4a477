//! A mock of AWS Auto Scaling that speaks its query protocol over HTTP.

mod actions;
mod fleet;
mod groups;
mod query;

use std::sync::Arc;

use axum::{Router, http::header, routing::post};
use parking_lot::Mutex;

pub use self::groups::GroupConfig;
use super::{Context, InfraError, Launches, kubelet::Kubelets};
use crate::{
    api::http::Server,
    clock::Waker,
    record::{Change, Record},
};

/// The names of the calls that the mock answers.
pub fn action_names() -> impl Iterator<Item = &'static str> {
    actions::ACTIONS.iter().map(|(name, _)| *name)
}

#[derive(Clone)]
pub struct Aws {
    pub endpoint: String,
    account: Arc<Mutex<groups::Account>>,
    record: Record,
    waker: Waker,
}

impl Aws {
    pub(super) async fn start(
        context: &Context,
        kubelets: &Kubelets,
        launches: &Launches,
    ) -> Result<Self, InfraError> {
        let (server, actor) = (Server::bind().await?, context.clock.actor("the mock AWS"));
        let aws = Self {
            endpoint: format!("http://{}", server.address),
            account: Arc::new(Mutex::new(groups::Account::new(&context.clock, &context.record))),
            record: context.record.clone(),
            waker: actor.waker(),
        };
        let service = aws.clone();
        let handler = async move |body: String| {
            let (status, xml) = service.answer(&body);
            (status, [(header::CONTENT_TYPE, "text/xml")], xml)
        };
        context.spawn("AWS", server.serve(Router::new().route("/", post(handler)), None));
        let fleet = fleet::Fleet {
            account: aws.account.clone(),
            kubelets: kubelets.clone(),
            launches: launches.clone(),
        };
        context.simulate("AWS", actor, fleet);
        Ok(aws)
    }

    pub fn create_group(&self, config: GroupConfig) {
        self.change(|account| account.create(config));
    }

    /// As in AWS, the desired size moves into the new bounds.
    pub fn set_bounds(&self, name: &str, min: u32, max: u32) {
        self.change(|account| account.set_bounds(name, min, max));
    }

    fn answer(&self, body: &str) -> (axum::http::StatusCode, String) {
        let request = query::Request::parse(body);
        let action = request.action().to_owned();
        let outcome = self.change(|account| {
            self.record.push(Change::AwsCall {
                action: action.clone(),
                groups: actions::groups_named(account, &request),
            });
            actions::perform(account, &request)
        });
        query::reply(&action, outcome)
    }

    fn change<T>(&self, change: impl FnOnce(&mut groups::Account) -> T) -> T {
        let mut account = self.account.lock();
        let result = change(&mut account);
        if account.publish() {
            self.waker.wake();
        }
        result
    }
}
