//! Recognising a working program that is incompatible with this cluster. Its scenario gets no
//! verdict, because the combination is at fault and not the program.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use super::Site;
use crate::{
    cluster::Version,
    record::{Change, ComponentId, Cursor, Role},
    subject::external::Sandbox,
    time::Moment,
};

/// How often a program must ask for a missing API to count as needing it. A single request may be
/// only discovery.
const MIN_REQUESTS: usize = 2;

/// What client-go logs each time that an informer's API is not served.
static UNSERVED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"failed to list \*?([^:]+): the server could not find the requested resource").ok()
});
/// What upstream's autoscaler, up to 1.32, logs when it abandons a loop because a node's provider
/// ID is not AWS's. Later versions log the same as a warning, and go on.
static FOREIGN_ID: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let failure = "Failed to (?:get node infos for groups|update node registry)";
    Regex::new(&format!(r"{failure}: .*expected format aws:///\S+ got (\S+)")).ok()
});

#[derive(Debug, thiserror::Error)]
pub enum Mismatch {
    #[error(
        "the {component} did not start, and keeps asking for {api}, which {} does not serve; use a version \
         that does (--kubernetes-version), or add its CRD to the subject's `manifests`",
        version.map_or("this cluster".to_owned(), |version| format!("Kubernetes {version}"))
    )]
    Unserved { component: ComponentId, api: String, version: Option<Version> },
    #[error(
        "the autoscaler's AWS provider gives up on a cluster with a node that is not on AWS, and a \
         real node here has the provider ID {0}; use --cluster local or a new kind cluster"
    )]
    ForeignNode(String),
}

/// Why a program has not become ready, if the cluster lacks an API that it waits for. A pod's
/// requests do not pass the gateway, so only its log from `start_cursor` on can show that.
pub fn unserved_api(site: &Site, sandbox: &Sandbox, mut start_cursor: Cursor) -> Option<Mismatch> {
    let mut logged = BTreeMap::<String, usize>::new();
    while let Some(api) = next_capture(&mut start_cursor, &sandbox.component, &UNSERVED) {
        *logged.entry(api).or_default() += 1;
    }
    let (api, _) = sandbox
        .endpoint
        .traffic
        .unserved()
        .into_iter()
        .chain(logged)
        .find(|(_, times)| *times >= MIN_REQUESTS)?;
    Some(Mismatch::Unserved {
        component: sandbox.component.clone(),
        api,
        version: site.cluster.version,
    })
}

/// Resolves if the program says that it cannot work beside the cluster's real nodes.
pub async fn foreign_node(site: &Site, component: &ComponentId) -> Mismatch {
    let record = &site.context.record;
    let (mut cursor, mut growth) = (Cursor::at_end(record), record.growth());
    while component.role == Role::Autoscaler && !site.cluster.residents.nodes.is_empty() {
        if let Some(provider_id) = next_capture(&mut cursor, component, &FOREIGN_ID) {
            return Mismatch::ForeignNode(provider_id);
        }
        if growth.changed().await.is_err() {
            break;
        }
    }
    std::future::pending().await
}

/// The first group of `pattern` in the component's next log line that matches.
fn next_capture(
    cursor: &mut Cursor,
    component: &ComponentId,
    pattern: &Option<Regex>,
) -> Option<String> {
    let pattern = pattern.as_ref()?;
    std::iter::from_fn(|| cursor.next_until(Moment::MAX)).find_map(|entry| match &entry.change {
        Change::Log(line) if line.component == *component => {
            let found =
                pattern.captures(line.message()).or_else(|| pattern.captures(&line.text))?;
            Some(found[1].to_owned())
        }
        _ => None,
    })
}
