//! A program in the cluster: a pod like those of its Deployment, with the scenario's arguments.
//!
//! The Deployment itself is never changed. The pod uses the Deployment's service account, so the
//! program's RBAC rules are tested too.

use std::{net::IpAddr, time::Duration};

use futures::{AsyncReadExt, stream};
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::{
    Api,
    api::{DeleteParams, LogParams},
};
use serde_json::{Value, json};
use tokio::net::unix::pipe::Receiver;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Site, logs,
    sandbox::{MOUNT, Sandbox},
};
use crate::{
    k8s::{
        client::{Kube, KubeError, Target, unless_stale},
        object::Key,
        tenancy,
    },
    subject::{SubjectError, shipping::pod_template_of},
    time::timeouts::{KUBELET_DELAY, POD_START},
};

const POLL: Duration = Duration::from_millis(100);
/// The reasons for a waiting container that are taken to mean that it will never start.
const FATAL_REASONS: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];

/// A program's pod. The cluster's next reset removes whatever is left of it.
pub struct DeployedPod {
    pub ip: IpAddr,
    kube: Kube,
    target: Target,
    container: String,
    _reader: AbortOnDropHandle<()>,
}

impl DeployedPod {
    pub async fn start(
        site: &Site,
        deployment: &Key,
        image: Option<&str>,
        sandbox: &Sandbox,
    ) -> Result<(Self, Receiver), SubjectError> {
        // This client tracks its writes separately, so that no reflector is expected to see this
        // pod.
        let kube = Kube::guest(site.context.kube.client.clone());
        let name = format!("{}-{}", deployment.name, hex::encode(rand::random::<[u8; 3]>()));
        let manifest = manifest(pod_template_of(&kube, deployment).await?, &name, image, sandbox);
        let container =
            manifest["spec"]["containers"][0]["name"].as_str().unwrap_or_default().to_owned();
        let target = Target::new::<Pod>(&deployment.namespace, &name);
        kube.create(
            &Target::new::<Secret>(&deployment.namespace, &name),
            json!({"stringData": sandbox.files}),
        )
        .await?;
        kube.create(&target, manifest).await?;

        let started =
            tokio::time::timeout(POD_START, await_start(&kube, &target, &container)).await;
        let ip = started
            .map_err(|_| SubjectError::Pod(format!("it is still pending after {POD_START:?}")))??;
        let params =
            LogParams { container: Some(container.clone()), follow: true, ..LogParams::default() };
        let log = Api::<Pod>::namespaced(kube.client.clone(), &deployment.namespace)
            .log_stream(&name, &params)
            .await;
        let log = Box::pin(
            log.map_err(|error| KubeError::new(format!("read the log of {target}"), error))?,
        );
        let (reader, output) = logs::pipe(stream::unfold(log, |mut log| async move {
            let mut chunk = vec![0; 1 << 14];
            let length = log.read(&mut chunk).await.ok().filter(|length| *length > 0)?;
            chunk.truncate(length);
            Some((Some(chunk), log))
        }))?;
        Ok((Self { ip, kube, target, container, _reader: reader }, output))
    }

    /// Sends a GET through the API server's pod proxy, and returns the status and the body. `None`
    /// if the pod does not answer.
    pub async fn get(&self, url: &url::Url) -> Option<(u16, String)> {
        let (Key { namespace, name }, rest) = (&self.target.key, &url[url::Position::BeforePath..]);
        let path = format!(
            "/api/v1/namespaces/{namespace}/pods/{}:{name}:{}/proxy{rest}",
            url.scheme(),
            url.port()?
        );
        match self.kube.client.request_text(http::Request::get(path).body(Vec::new()).ok()?).await {
            Ok(page) => Some((200, page)),
            Err(kube::Error::Api(status)) if status.code < 500 => {
                Some((status.code, String::new()))
            }
            Err(_) => None,
        }
    }

    /// Waits for the program to end, and describes how it did.
    pub async fn exited(&self) -> String {
        loop {
            match self.kube.get::<Value>(&self.target).await {
                Ok(None) => return "its pod is gone".to_owned(),
                Ok(Some(pod))
                    if let Some(code) =
                        state(&pod, &self.container)["terminated"]["exitCode"].as_i64() =>
                {
                    return format!("exit status: {code}");
                }
                _ => tokio::time::sleep(POLL).await,
            }
        }
    }

    /// Deletes the pod. Returns whether the program ended within `grace`, plus the kubelet's delay.
    pub async fn terminate(&self, grace: Duration) -> Result<bool, SubjectError> {
        // The grace period is longer than our wait, so that the kubelet's SIGKILL is not taken for
        // a clean exit.
        let params =
            DeleteParams::default().grace_period((grace + KUBELET_DELAY * 2).as_secs() as u32);
        unless_stale(self.kube.delete(&self.target, &params).await)?;
        Ok(tokio::time::timeout(grace + KUBELET_DELAY, self.exited()).await.is_ok())
    }
}

fn state<'a>(pod: &'a Value, container: &str) -> &'a Value {
    let mut statuses = pod["status"]["containerStatuses"].as_array().into_iter().flatten();
    statuses
        .find(|status| status["name"] == container)
        .map_or(&Value::Null, |status| &status["state"])
}

async fn await_start(
    kube: &Kube,
    target: &Target,
    container: &str,
) -> Result<IpAddr, SubjectError> {
    loop {
        let pod: Value = kube.get(target).await?.unwrap_or_default();
        let (state, status) = (state(&pod, container), &pod["status"]);
        let ip = status["podIP"].as_str().and_then(|ip| ip.parse().ok());
        if let Some(ip) = ip.filter(|_| state["running"].is_object()) {
            return Ok(ip);
        } else if state["terminated"].is_object() {
            // The caller goes on to read the log, which will say why the container ended.
            return Ok(ip.unwrap_or(std::net::Ipv4Addr::UNSPECIFIED.into()));
        }
        let conditions = status["conditions"].as_array().into_iter().flatten();
        let is_fatal = |why: &&Value| {
            why["reason"]
                .as_str()
                .is_some_and(|reason| reason == "Unschedulable" || FATAL_REASONS.contains(&reason))
        };
        if let Some(why) = conditions.chain([&state["waiting"]]).find(is_fatal) {
            return Err(SubjectError::Pod(why["message"].as_str().unwrap_or_default().to_owned()));
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Makes the pod from a Deployment's template, whose first container is taken to be the program.
/// The API server has already checked the template's shape.
fn manifest(mut pod: Value, secret: &str, image: Option<&str>, sandbox: &Sandbox) -> Value {
    let add = |list: &mut Value, more: Vec<Value>| {
        *list = [list.as_array().cloned().unwrap_or_default(), more].concat().into()
    };
    // Kubernetes would expand $(NAME).
    let literal = |text: &String| json!(text.replace("$(", "$$("));
    pod["metadata"]["labels"][tenancy::LABEL] = json!(tenancy::SUBJECT);
    tenancy::require_of_nodes(
        "Pod",
        &mut pod,
        &json!({"key": tenancy::LABEL, "operator": "DoesNotExist"}),
        false,
    );
    pod["spec"]["restartPolicy"] = json!("Never");
    add(
        &mut pod["spec"]["volumes"],
        vec![json!({"name": "plimsoll", "secret": {"secretName": secret}})],
    );

    let container = &mut pod["spec"]["containers"][0];
    if let Some(image) = image {
        (container["image"], container["imagePullPolicy"]) = (json!(image), json!("IfNotPresent"));
    }
    if !sandbox.command.is_empty() {
        container["command"] = sandbox.command.iter().map(literal).collect();
    }
    add(&mut container["args"], sandbox.args.iter().map(literal).collect());
    add(
        &mut container["env"],
        sandbox
            .env
            .iter()
            .map(|(name, value)| json!({"name": name, "value": literal(value)}))
            .collect(),
    );
    add(&mut container["volumeMounts"], vec![json!({"name": "plimsoll", "mountPath": MOUNT})]);
    // The template's probes name ports that our arguments change. The subject file's probes replace
    // them.
    for probe in ["livenessProbe", "readinessProbe", "startupProbe"] {
        container[probe] = Value::Null;
    }
    pod
}
