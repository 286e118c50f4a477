//! Hiding a shared cluster's own objects from the scenario and from the simulators.

use std::{collections::HashSet, sync::Arc};

use k8s_openapi::api::{
    apps::v1::DaemonSet,
    core::v1::{Event, Pod},
};
use kube::Api;
use parking_lot::Mutex;

use crate::k8s::{
    client::{Kube, KubeError},
    object::{Key, Object},
    pod::PodExt,
    reflector::{Reflector, Watchable},
    tenancy,
};

/// The kind and key of each object that has been hidden.
#[derive(Clone, Default)]
pub struct ForeignObjects(Arc<Mutex<HashSet<(String, Key)>>>);

impl ForeignObjects {
    /// Watches a kind, and in a shared cluster hides the objects that are not the scenario's.
    pub async fn reflector<K: Watchable<DynamicType = ()>>(
        &self,
        kube: &Kube,
    ) -> Result<Reflector<K>, KubeError> {
        let (foreign, is_guest) = (self.clone(), kube.is_guest);
        Reflector::filtered(kube, move |object| !is_guest || foreign.admit(object)).await
    }

    /// Watches the scenario's pods, and any foreign pod on a simulated node. The simulated kubelet
    /// must see such a pod to finish its deletion.
    pub async fn pods(&self, kube: &Kube) -> Result<Reflector<Pod>, KubeError> {
        let (foreign, is_guest) = (self.clone(), kube.is_guest);
        Reflector::filtered(kube, move |pod: &Pod| {
            !is_guest
                || foreign.admit(pod)
                || pod.node_name().is_some_and(|node| !foreign.has_node(node))
        })
        .await
    }

    /// Watches events. In a shared cluster it hides those about foreign objects, and those from
    /// before the scenario.
    pub async fn events(&self, kube: &Kube) -> Result<Reflector<Event>, KubeError> {
        if !kube.is_guest {
            // This controller reports at its rounds in wall time, often some scenarios later.
            let is_timely = |event: &Event| {
                event.source.as_ref().and_then(|it| it.component.as_deref())
                    != Some("node-controller")
            };
            return Reflector::filtered(kube, is_timely).await;
        }
        let (events, sets) =
            (Api::<Event>::all(kube.client.clone()), Api::<DaemonSet>::all(kube.client.clone()));
        let all = Default::default();
        let (old, sets) = tokio::try_join!(events.list_metadata(&all), sets.list_metadata(&all))
            .map_err(|error| KubeError::new("list the events and DaemonSets".to_owned(), error))?;
        let old: HashSet<_> = old.iter().map(|event| event.id().to_owned()).collect();
        // The cluster's DaemonSets put pods on each new node, and a pod's events may arrive before
        // the pod does.
        let sets: Vec<_> = sets.iter().map(Object::key).collect();
        let foreign = self.clone();
        Reflector::filtered(kube, move |event: &Event| {
            let about = &event.involved_object;
            let [kind, namespace, name] = [&about.kind, &about.namespace, &about.name]
                .map(|part| part.as_deref().unwrap_or_default());
            let owner =
                if kind == "Pod" { name.rsplit_once('-').unwrap_or_default().0 } else { name };
            let is_daemons =
                ["Pod", "DaemonSet"].contains(&kind) && sets.contains(&Key::new(namespace, owner));
            !(old.contains(event.id())
                || is_daemons
                || foreign.has(kind, Key::new(namespace, name)))
        })
        .await
    }

    /// Whether a real node has had this name during the scenario.
    pub fn has_node(&self, name: &str) -> bool {
        self.has("Node", Key::new("", name))
    }

    /// Whether the object is the scenario's. If it is not, it is remembered as foreign.
    fn admit<K: Watchable<DynamicType = ()>>(&self, object: &K) -> bool {
        let is_ours = tenancy::is_of_scenario(object.meta());
        if !is_ours {
            self.0.lock().insert((K::kind(&()).into_owned(), object.key()));
        }
        is_ours
    }

    fn has(&self, kind: &str, key: Key) -> bool {
        self.0.lock().contains(&(kind.to_owned(), key))
    }
}
