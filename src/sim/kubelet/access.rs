//! Who may read a kubelet's metrics. As a real kubelet does, it asks the API server twice: who the
//! caller is, and whether that user may `get` the subresource `nodes/metrics`.

use axum::http::{HeaderMap, StatusCode, header};
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec, UserInfo},
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, Client};

use crate::{sim::Context, sys::error::describe};

/// The HTTP status and body with which a request is denied.
type Denial = (StatusCode, String);

/// Checks that the caller may read the metrics of `node`, or of all nodes if that is `None`. A
/// program that runs beside the harness has the harness's token, and a pod has its service
/// account's.
pub async fn authorize_metrics(
    Context { kube, credentials, .. }: &Context,
    headers: &HeaderMap,
    node: Option<&str>,
) -> Result<(), Denial> {
    let unknown = || (StatusCode::UNAUTHORIZED, "Unauthorized".to_owned());
    let unasked = |error: kube::Error| (StatusCode::INTERNAL_SERVER_ERROR, describe(&error));
    let token = headers
        .get(header::AUTHORIZATION)
        .and_then(|given| given.to_str().ok()?.strip_prefix("Bearer "))
        .ok_or_else(unknown)?;
    if token == credentials.token {
        return Ok(());
    }
    let user = authenticate(&kube.client, token).await.map_err(unasked)?.ok_or_else(unknown)?;
    let name = user.username.clone().unwrap_or_default();
    if may_get_metrics(&kube.client, user, node).await.map_err(unasked)? {
        return Ok(());
    }
    Err((StatusCode::FORBIDDEN, format!("the user {name} may not get nodes/metrics")))
}

async fn authenticate(client: &Client, token: &str) -> kube::Result<Option<UserInfo>> {
    let spec = TokenReviewSpec { token: Some(token.to_owned()), audiences: None };
    let review = TokenReview { spec, ..TokenReview::default() };
    let status = Api::all(client.clone()).create(&Default::default(), &review).await?.status;
    Ok(status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user))
}

async fn may_get_metrics(
    client: &Client,
    user: UserInfo,
    node: Option<&str>,
) -> kube::Result<bool> {
    let attributes = ResourceAttributes {
        verb: Some("get".to_owned()),
        version: Some("v1".to_owned()),
        resource: Some("nodes".to_owned()),
        subresource: Some("metrics".to_owned()),
        name: node.map(str::to_owned),
        ..ResourceAttributes::default()
    };
    let spec = SubjectAccessReviewSpec {
        user: user.username,
        uid: user.uid,
        groups: user.groups,
        extra: user.extra,
        resource_attributes: Some(attributes),
        non_resource_attributes: None,
    };
    let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
    let status = Api::all(client.clone()).create(&Default::default(), &review).await?.status;
    Ok(status.is_some_and(|status| status.allowed))
}
