//! A Kubernetes client that notes each of its writes, so that watches can be awaited.

use k8s_openapi::{
    api::core::v1::Pod,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Client, Resource,
    api::{DeleteParams, DynamicObject, GetParams, ObjectMeta, Patch, PatchParams, PostParams},
    core::{ApiResource, Request, Status},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    discovery::{self, ServedKind},
    freshness::Freshness,
    journal::Journal,
    kinds::GroupKind,
    object::{Key, Object},
    tenancy,
};

/// The name under which the API server notes the fields that Plimsoll has written.
pub const FIELD_MANAGER: &str = "plimsoll";

/// Why a request to the API server did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum KubeError {
    /// The API server answered with an error status.
    #[error("the API server refused to {action}: {}", status.message)]
    Refused { action: String, status: Box<Status> },
    /// The request could not be built or sent, or its answer could not be read.
    #[error("could not {action}")]
    Failed { action: String, source: Box<kube::Error> },
    /// The named object is not Plimsoll's, so no write was sent.
    #[error(
        "{0} is the cluster's own, and Plimsoll changes only what it has made; use another name"
    )]
    Foreign(String),
}

impl KubeError {
    pub fn new(action: String, error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused { action, status },
            other => Self::Failed { action, source: Box::new(other) },
        }
    }

    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Refused { status, .. } => Some(status),
            Self::Failed { .. } | Self::Foreign(_) => None,
        }
    }

    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    /// Whether the object was changed or deleted since it was read. Its watch will soon report
    /// that.
    pub fn is_stale(&self) -> bool {
        matches!(self.code(), Some(404 | 409))
    }
}

/// Ignores the error of a write that lost a race (404 or 409), and passes on any other.
pub fn unless_stale<T>(result: Result<T, KubeError>) -> Result<(), KubeError> {
    match result {
        Err(error) if !error.is_stale() => Err(error),
        _ => Ok(()),
    }
}

/// The address of one object.
#[derive(Clone, Debug)]
pub struct Target {
    pub resource: ApiResource,
    pub key: Key,
}

impl Target {
    /// Addresses an object of kind `K`. The namespace is empty for a cluster-scoped kind.
    pub fn new<K: Resource<DynamicType = ()>>(namespace: &str, name: &str) -> Self {
        Self { resource: ApiResource::erase::<K>(&()), key: Key::new(namespace, name) }
    }

    pub fn of<K: Resource<DynamicType = ()>>(object: &K) -> Self {
        Self::new::<K>(object.ns(), object.name())
    }

    pub fn kind(&self) -> GroupKind {
        GroupKind::from(&self.resource)
    }

    /// The name of the CRD that defines the object's kind, if that is a custom kind.
    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.resource.plural, self.resource.group)
    }

    fn request(&self) -> Request {
        let namespace = Some(self.key.namespace.as_str()).filter(|name| !name.is_empty());
        Request::new(DynamicObject::url_path(&self.resource, namespace))
    }

    /// Fills in the object's `apiVersion`, `kind` and name. Without a name, `generateName` applies.
    fn complete(&self, mut object: Value) -> Value {
        object["apiVersion"] = json!(self.resource.api_version);
        object["kind"] = json!(self.resource.kind);
        if !self.key.name.is_empty() {
            object["metadata"]["name"] = json!(self.key.name);
        }
        object
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} \"{}\"", self.kind(), self.key)
    }
}

type BuiltRequest = Result<http::Request<Vec<u8>>, kube::core::request::Error>;
type WriteResult = Result<Value, KubeError>;

/// A client for one cluster, with the table in which it notes its writes.
#[derive(Clone)]
pub struct Kube {
    pub client: Client,
    pub freshness: Freshness,
    pub journal: Journal,
    /// Whether the cluster also holds objects that are not Plimsoll's. If so, every object that
    /// this client creates is labelled; see [`tenancy`].
    pub is_guest: bool,
}

impl Kube {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            freshness: Freshness::default(),
            journal: Journal::default(),
            is_guest: false,
        }
    }

    /// A client for a cluster that also holds objects that are not Plimsoll's.
    pub fn guest(client: Client) -> Self {
        Self { is_guest: true, ..Self::new(client) }
    }

    /// Fails if the object exists, and is not ours to change.
    pub async fn require_ours(&self, target: &Target) -> Result<(), KubeError> {
        #[derive(serde::Deserialize)]
        struct Any {
            metadata: ObjectMeta,
        }
        let is_ours = |found: Any| tenancy::is_ours(&found.metadata);
        if !self.is_guest || self.get(target).await?.is_none_or(is_ours) {
            return Ok(());
        }
        // The subject does not label what it creates, but nobody else uses a CRD that we installed.
        let crd = Target::new::<CustomResourceDefinition>("", &target.crd_name());
        if target.resource.group.contains('.') && self.get(&crd).await?.is_some_and(is_ours) {
            return Ok(());
        }
        Err(KubeError::Foreign(target.to_string()))
    }

    fn complete(&self, target: &Target, object: Value) -> Value {
        let mut object = target.complete(object);
        if self.is_guest {
            tenancy::mark(&target.kind().to_string(), &mut object, tenancy::HARNESS);
        }
        object
    }

    pub async fn get<K: DeserializeOwned>(&self, target: &Target) -> Result<Option<K>, KubeError> {
        let request = target.request().get(&target.key.name, &GetParams::default());
        match self.send("read", target, request).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Reads a path that names no stored object, such as an aggregated API's.
    pub async fn get_path<T: DeserializeOwned>(&self, path: &str) -> Result<T, KubeError> {
        let read = async {
            let request = http::Request::get(path).body(Vec::new());
            self.client.request(request.map_err(kube::Error::HttpError)?).await
        };
        read.await.map_err(|error| KubeError::new(format!("read {path}"), error))
    }

    pub async fn served_kinds(&self) -> Result<Vec<ServedKind>, KubeError> {
        let kinds = discovery::served_kinds(&self.client).await;
        kinds.map_err(|error| KubeError::new("list the API's kinds".to_owned(), error))
    }

    pub async fn create(&self, target: &Target, object: Value) -> WriteResult {
        let body = self.complete(target, object).to_string().into_bytes();
        self.write("create", target, target.request().create(&PostParams::default(), body)).await
    }

    /// Server-side apply. An unknown field is an error.
    pub async fn apply(&self, manager: &str, target: &Target, object: Value) -> WriteResult {
        let params = PatchParams::apply(manager).force().validation_strict();
        let patch = Patch::Apply(self.complete(target, object));
        self.require_ours(target).await?;
        self.write("apply", target, target.request().patch(&target.key.name, &params, &patch)).await
    }

    /// A dry run of [`Self::apply`]. Returns the API server's warnings.
    pub async fn dry_run(
        &self,
        manager: &str,
        target: &Target,
        object: Value,
    ) -> Result<Vec<String>, KubeError> {
        let params = PatchParams::apply(manager).force().validation_strict().dry_run();
        let patch = Patch::Apply(self.complete(target, object));
        let warnings = async {
            let request = target.request().patch(&target.key.name, &params, &patch);
            let request = request.map_err(kube::Error::BuildRequest)?;
            let (head, body) = self.client.send(request.map(Into::into)).await?.into_parts();
            if !head.status.is_success() {
                let status = serde_json::from_slice(&body.collect_bytes().await?);
                return Err(status.map_or_else(kube::Error::SerdeError, kube::Error::Api));
            }
            Ok(head.headers.get_all(http::header::WARNING).iter().map(warning_text).collect())
        };
        warnings.await.map_err(|error| KubeError::new(format!("try to apply {target}"), error))
    }

    /// A JSON merge patch. An unknown field is an error.
    pub async fn merge(&self, target: &Target, patch: Value) -> WriteResult {
        self.patch(target, Patch::Merge(patch)).await
    }

    pub async fn patch(&self, target: &Target, patch: Patch<Value>) -> WriteResult {
        let field_manager = Some(FIELD_MANAGER.to_owned());
        let params = PatchParams { field_manager, ..PatchParams::default() }.validation_strict();
        self.write("patch", target, target.request().patch(&target.key.name, &params, &patch)).await
    }

    /// Whether admission would refuse this merge patch, with `text` in its answer.
    pub async fn would_refuse(
        &self,
        target: &Target,
        patch: Value,
        text: &str,
    ) -> Result<bool, KubeError> {
        let params = PatchParams::default().dry_run();
        let request = target.request().patch(&target.key.name, &params, &Patch::Merge(patch));
        match self.send::<Value>("try to patch", target, request).await {
            Err(KubeError::Refused { status, .. }) => Ok(status.message.contains(text)),
            result => result.map(|_| false),
        }
    }

    /// A merge patch that conflicts if `object` has changed since it was read.
    pub async fn optimistic_patch<K: Resource<DynamicType = ()>>(
        &self,
        object: &K,
        mut patch: Value,
    ) -> WriteResult {
        patch["metadata"]["resourceVersion"] = json!(object.meta().resource_version);
        self.merge(&Target::of(object), patch).await
    }

    /// Adds a finalizer to `object`, or removes it.
    pub async fn set_finalizer<K>(&self, object: &K, finalizer: &str, present: bool) -> WriteResult
    where
        K: Resource<DynamicType = ()>,
    {
        let current = object.meta().finalizers.iter().flatten().map(String::as_str);
        let others = current.filter(|name| *name != finalizer);
        let finalizers: Vec<_> = others.chain(present.then_some(finalizer)).collect();
        self.optimistic_patch(object, json!({"metadata": {"finalizers": finalizers}})).await
    }

    pub async fn merge_status(&self, target: &Target, status: Value) -> WriteResult {
        self.merge_subresource("status", target, json!({"status": status})).await
    }

    pub async fn scale(&self, target: &Target, replicas: u32) -> WriteResult {
        self.merge_subresource("scale", target, json!({"spec": {"replicas": replicas}})).await
    }

    pub async fn merge_subresource(
        &self,
        part: &str,
        target: &Target,
        patch: Value,
    ) -> WriteResult {
        self.patch_subresource(part, target, Patch::Merge(patch)).await
    }

    pub async fn patch_subresource(
        &self,
        part: &str,
        target: &Target,
        patch: Patch<Value>,
    ) -> WriteResult {
        let (name, params) = (&target.key.name, PatchParams::default());
        let request = target.request().patch_subresource(part, name, &params, &patch);
        self.write(&format!("patch the {part} of"), target, request).await
    }

    pub async fn delete(&self, target: &Target, params: &DeleteParams) -> Result<(), KubeError> {
        let request = target.request().delete(&target.key.name, params);
        let reply: Value = self.send("delete", target, request).await?;
        // The reply is a Status or the object, and neither says for sure whether it is gone.
        let uid = reply["metadata"]["uid"].as_str().or(reply["details"]["uid"].as_str());
        let uid = uid.unwrap_or_default();
        self.journal.note(|writes| writes.add_deletion(uid));
        self.note_current_state(target, uid).await
    }

    /// Asks to evict a pod. `false` means that a disruption budget forbids it for now.
    pub async fn evict(
        &self,
        pod: &impl Object,
        grace_seconds: Option<i64>,
    ) -> Result<bool, KubeError> {
        let target = Target::new::<Pod>(pod.ns(), pod.name());
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name(), "namespace": pod.ns()},
            "deleteOptions": {"gracePeriodSeconds": grace_seconds},
        });
        let (params, body) = (PostParams::default(), eviction.to_string().into_bytes());
        let request = target.request().create_subresource("eviction", pod.name(), &params, body);
        match self.send::<Value>("evict", &target, request).await {
            // 500 is the answer for a pod that two budgets cover.
            Err(error) if matches!(error.code(), Some(429 | 500)) => Ok(false),
            Err(error) if error.code() != Some(404) => Err(error),
            _ => self.note_current_state(&target, pod.id()).await.map(|()| true),
        }
    }

    /// Reads the object again, and notes its current version, or the removal of `uid` if it is
    /// gone.
    async fn note_current_state(&self, target: &Target, uid: &str) -> Result<(), KubeError> {
        match self.get::<Value>(target).await? {
            Some(object) => self.note_object(target, &object),
            None => self.freshness.note_removal(&target.resource, uid),
        }
        Ok(())
    }

    async fn write(&self, verb: &str, target: &Target, request: BuiltRequest) -> WriteResult {
        let known = self.freshness.newest(&target.resource);
        let reply = self.send(verb, target, request).await;
        match &reply {
            Ok(object) => {
                self.journal.note(|writes| match Returned::of(object) {
                    Returned { uid, is_gone: true, .. } => writes.add_finalization(uid),
                    // A write that changes nothing returns the version of an earlier writer.
                    Returned { version, .. } if version <= known => {}
                    Returned { uid, version, .. } => writes.add_version(uid, version),
                });
                self.note_object(target, object);
            }
            // Somebody else wrote first, and that write is on its way to our watches too.
            Err(error) if error.code() == Some(409) && !target.key.name.is_empty() => {
                self.note_current_state(target, "").await?;
            }
            Err(_) => {}
        }
        reply
    }

    /// Notes the version of an object that the API server returned, and its removal if it is gone.
    fn note_object(&self, target: &Target, object: &Value) {
        let Returned { uid, version, is_gone } = Returned::of(object);
        self.freshness.note_version(&target.resource, version);
        if is_gone {
            self.freshness.note_removal(&target.resource, uid);
        }
    }

    async fn send<T>(
        &self,
        verb: &str,
        target: &Target,
        request: BuiltRequest,
    ) -> Result<T, KubeError>
    where
        T: DeserializeOwned,
    {
        let reply =
            async { self.client.request(request.map_err(kube::Error::BuildRequest)?).await };
        reply.await.map_err(|error| KubeError::new(format!("{verb} {target}"), error))
    }
}

/// What the API server's reply says of the object in it.
struct Returned<'a> {
    uid: &'a str,
    version: u64,
    /// Removing the last finalizer deletes the object, yet returns its old version.
    is_gone: bool,
}

impl<'a> Returned<'a> {
    fn of(object: &'a Value) -> Self {
        let meta = &object["metadata"];
        Self {
            uid: meta["uid"].as_str().unwrap_or_default(),
            version: meta["resourceVersion"].as_str().and_then(|it| it.parse().ok()).unwrap_or(0),
            is_gone: meta["deletionTimestamp"].is_string()
                && meta["finalizers"].as_array().is_none_or(Vec::is_empty)
                && meta["deletionGracePeriodSeconds"] == 0,
        }
    }
}

/// The text of a `Warning` header, which has the form `299 - "text"` and is escaped as in JSON.
fn warning_text(header: &http::HeaderValue) -> String {
    let header = String::from_utf8_lossy(header.as_bytes());
    let quoted = header.find('"').and_then(|start| serde_json::from_str(&header[start..]).ok());
    quoted.unwrap_or_else(|| header.into_owned())
}
