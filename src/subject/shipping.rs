//! Subjects that come as images, or as Deployments in the cluster.

use std::path::Path;

use k8s_openapi::api::apps::v1::Deployment;

use super::{Subject, SubjectError};
use crate::{
    k8s::{
        client::{Kube, Target},
        names::WORKLOAD_NAMESPACE,
        object::Key,
    },
    record::Role,
    subject::file::Program,
    sys::containers,
};

/// What a component is shipped as.
pub enum Artifact<'a> {
    /// The executable, and the arguments that hold no variable.
    Command(Vec<&'a str>),
    Image {
        name: &'a str,
        is_deployed: bool,
    },
    /// A Deployment, with whichever image its template names.
    Deployment,
}

impl Subject {
    /// The artifact of each component of the role. A role that is built in has none.
    pub fn artifacts(&self, role: Role) -> impl Iterator<Item = Artifact<'_>> {
        self.programs_of(role).map(|program| {
            match (&program.image, &program.command, program.deployment.is_some()) {
                (Some(name), _, is_deployed) => Artifact::Image { name, is_deployed },
                (None, Some(command), false) => {
                    let args = program.args.iter().filter_map(|arg| arg.literal());
                    Artifact::Command(
                        command.value.iter().map(String::as_str).chain(args).collect(),
                    )
                }
                (None, ..) => Artifact::Deployment,
            }
        })
    }

    /// The files on this machine that the subject's commands and arguments name by absolute path.
    pub fn named_files(&self) -> impl Iterator<Item = &Path> {
        let processes = self.programs().filter(|program| program.is_process());
        let words = processes.flat_map(|program| {
            let command = program.command.iter().flat_map(|command| &command.value);
            command.map(String::as_str).chain(program.all_args().filter_map(|arg| arg.literal()))
        });
        let values = words.map(|word| match word.split_once('=') {
            Some((flag, value)) if flag.starts_with('-') => value,
            _ => word,
        });
        values.map(Path::new).filter(|path| path.is_absolute() && path.is_file())
    }

    /// Whether the role has components, and each is a process on this machine.
    pub fn is_process(&self, role: Role) -> bool {
        self.is_external(role) && self.programs_of(role).all(Program::is_process)
    }

    /// Whether any component of the role runs in the cluster.
    pub fn is_deployed(&self, role: Role) -> bool {
        self.programs_of(role).any(|program| program.deployment.is_some())
    }

    pub fn deployments(&self) -> impl Iterator<Item = &Key> {
        self.programs().filter_map(|program| Some(&program.deployment.as_ref()?.0))
    }

    /// The images that the subject file names for programs that run in the cluster.
    pub fn deployed_images(&self) -> impl Iterator<Item = &str> {
        self.programs()
            .filter_map(|program| program.deployment.as_ref().and(program.image.as_deref()))
    }

    /// Checks that the container engine has the images that it is to run. If `loads`, it must also
    /// have those that will be loaded into the cluster. Also removes containers that dead runs
    /// left.
    pub async fn check_images(&self, loads: bool) -> Result<(), SubjectError> {
        let local = self.programs().filter(|program| loads || program.deployment.is_none());
        for image in local.filter_map(|program| program.image.as_deref()) {
            containers::inspect(image).await?;
            containers::sweep().await?;
        }
        Ok(())
    }

    /// Removes the containers that this run has left. A container is normally removed when its
    /// scenario ends, unless that removal failed or was cut short.
    pub async fn remove_containers(&self) -> Result<(), SubjectError> {
        if self.programs().any(|program| program.image.is_some() && program.deployment.is_none()) {
            containers::remove_own().await?;
        }
        Ok(())
    }

    /// Checks that each of the subject's Deployments exists and is scaled to zero.
    pub async fn check_deployments(&self, kube: &Kube) -> Result<(), SubjectError> {
        for key in self.deployments() {
            pod_template_of(kube, key).await?;
        }
        Ok(())
    }

    /// Sets `replicas: 0` on the programs' Deployments in the subject's own manifests, so that the
    /// user need not scale them down by hand.
    pub(super) fn scale_deployments_to_zero(&mut self) {
        let keys: Vec<_> = self.deployments().cloned().collect();
        for manifest in
            self.manifests.iter_mut().filter(|manifest| manifest.object.kind == "Deployment")
        {
            let key = Key::new(
                manifest.object.namespace.as_deref().unwrap_or(WORKLOAD_NAMESPACE),
                &manifest.object.name,
            );
            if let Some(spec) =
                manifest.body["spec"].as_object_mut().filter(|_| keys.contains(&key))
            {
                spec.insert("replicas".to_owned(), 0.into());
            }
        }
    }
}

/// The pod template of a Deployment, which must be scaled to zero: its own pods would compete with
/// the pod that a scenario starts.
pub async fn pod_template_of(kube: &Kube, key: &Key) -> Result<serde_json::Value, SubjectError> {
    let found =
        kube.get::<Deployment>(&Target::new::<Deployment>(&key.namespace, &key.name)).await?;
    let spec = found
        .and_then(|deployment| deployment.spec)
        .ok_or_else(|| SubjectError::NoDeployment(key.clone()))?;
    if spec.replicas != Some(0) {
        return Err(SubjectError::DeploymentRuns(key.clone()));
    }
    Ok(serde_json::json!(spec.template))
}
