//! Resetting a cluster by putting its etcd back as it was.
//!
//! The API server sees ordinary deletions, but no finalizer, dead webhook or slow namespace can
//! hold them up, and nothing of any kind can be overlooked.

use std::{collections::BTreeMap, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{sys::http::local_client_builder, time::timeouts::HTTP_REQUEST};

/// The most rounds that a restore takes. Each round undoes what controllers wrote in answer to the
/// one before.
const MAX_ROUNDS: usize = 10;
/// The number of writes in one transaction, which is below etcd's limit.
const PUTS_AT_ONCE: usize = 100;
const EVENTS: &str = "/registry/events/";
/// The key prefix of the lease that the API server renews by itself, which a snapshot leaves out.
const IDENTITY_LEASE: &str = "/registry/leases/kube-system/apiserver-";

#[derive(Debug, thiserror::Error)]
pub enum EtcdError {
    #[error("could not reach etcd")]
    Request(#[from] reqwest::Error),
    #[error("{0} keeps coming back")]
    Persistent(String),
}

/// One key-value pair of etcd. Keys and values are in base64, and numbers in strings, as etcd's
/// JSON gateway has them.
#[derive(Deserialize)]
struct Pair {
    key: String,
    #[serde(default)]
    value: String,
    create_revision: String,
}

impl Pair {
    /// The decoded key, such as `/registry/pods/default/web`.
    fn path(&self) -> String {
        String::from_utf8_lossy(&BASE64_STANDARD.decode(&self.key).unwrap_or_default()).into_owned()
    }
}

/// The API server's objects in etcd at one moment, and the client with which to restore them.
pub struct Snapshot {
    client: reqwest::Client,
    /// The stored values by key, both in base64.
    values: BTreeMap<String, String>,
}

impl Snapshot {
    pub async fn take(socket: &Path) -> Result<Self, EtcdError> {
        let client =
            local_client_builder(None)?.unix_socket(socket).timeout(HTTP_REQUEST).build()?;
        let mut snapshot = Self { client, values: BTreeMap::new() };
        snapshot.values = snapshot.read().await?.into_iter().map(|p| (p.key, p.value)).collect();
        Ok(snapshot)
    }

    /// Returns the keys under `path` that the snapshot lacks, with that prefix removed.
    pub async fn added_under(&self, path: &str) -> Result<Vec<String>, EtcdError> {
        let mut request = prefix_range(path);
        request["keys_only"] = json!(true);
        let added = self
            .range(request)
            .await?
            .into_iter()
            .filter(|pair| !self.values.contains_key(&pair.key));
        Ok(added.filter_map(|pair| pair.path().strip_prefix(path).map(str::to_owned)).collect())
    }

    /// Deletes the keys added since the snapshot, restores the changed ones, and deletes all
    /// events.
    pub async fn restore(&self) -> Result<(), EtcdError> {
        let mut last = String::new();
        for _ in 0..MAX_ROUNDS {
            let (kept, mut added): (Vec<_>, Vec<_>) = self
                .read()
                .await?
                .into_iter()
                .partition(|pair| self.values.contains_key(&pair.key));
            let kept: BTreeMap<_, _> =
                kept.into_iter().map(|pair| (pair.key, pair.value)).collect();
            if added.is_empty() && kept == self.values {
                // More events may come late. The next scenario recognises them by the objects that
                // they are about.
                return self.call::<Value>("deleterange", prefix_range(EVENTS)).await.map(drop);
            }
            // Delete the oldest first, so that an owner is gone before it can miss its dependents.
            // Each key has its own request, so that each deletion has its own resource version.
            added.sort_by_key(|pair| pair.create_revision.parse::<u64>().unwrap_or_default());
            for pair in added {
                self.call::<Value>("deleterange", json!({"key": pair.key})).await?;
                last = pair.path();
            }
            for (key, value) in
                self.values.iter().filter(|(key, value)| kept.get(*key) != Some(value))
            {
                self.call::<Value>("put", json!({"key": key, "value": value})).await?;
                last = "a changed object".to_owned();
            }
        }
        Err(EtcdError::Persistent(last))
    }

    /// Writes objects straight to etcd, each under its key. The snapshot itself does not change.
    pub async fn put_all(
        &self,
        objects: impl Iterator<Item = (String, Value)>,
    ) -> Result<(), EtcdError> {
        let mut puts = objects.map(|(path, object)| {
            let [key, value] = [path, object.to_string()].map(|text| BASE64_STANDARD.encode(text));
            json!({"requestPut": {"key": key, "value": value}})
        });
        loop {
            let batch: Vec<_> = puts.by_ref().take(PUTS_AT_ONCE).collect();
            if batch.is_empty() {
                return Ok(());
            }
            self.call::<Value>("txn", json!({"success": batch})).await?;
        }
    }

    /// Reads all objects except events and the API server's identity lease.
    async fn read(&self) -> Result<Vec<Pair>, EtcdError> {
        let mut pairs = self.range(prefix_range("/registry/")).await?;
        pairs.retain(|pair| {
            ![IDENTITY_LEASE, EVENTS].iter().any(|path| pair.path().starts_with(path))
        });
        Ok(pairs)
    }

    async fn range(&self, request: Value) -> Result<Vec<Pair>, EtcdError> {
        #[derive(Deserialize)]
        struct Range {
            #[serde(default)]
            kvs: Vec<Pair>,
        }
        Ok(self.call::<Range>("range", request).await?.kvs)
    }

    async fn call<T: DeserializeOwned>(&self, method: &str, body: Value) -> Result<T, EtcdError> {
        let request = self.client.post(format!("http://localhost/v3/kv/{method}")).json(&body);
        Ok(request.send().await?.error_for_status()?.json().await?)
    }
}

/// Builds etcd's range of all keys under `path`, which must end in a slash.
fn prefix_range(path: &str) -> Value {
    let past = format!("{}0", path.trim_end_matches('/'));
    json!({"key": BASE64_STANDARD.encode(path), "range_end": BASE64_STANDARD.encode(past)})
}
