//! Resetting a cluster by putting its etcd back as it was.
//!
//! The API server sees ordinary deletions, but no finalizer, dead webhook or slow namespace can
//! hold them up, and nothing of any kind can be overlooked.

use std::{collections::BTreeMap, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{sys::http::local_client_builder, time::timeouts::HTTP_REQUEST};

/// Each round undoes what controllers wrote in answer to the last.
const ROUNDS: usize = 10;
/// Below etcd's limit for one transaction.
const PUTS_AT_ONCE: usize = 100;
const EVENTS: &str = "/registry/events/";
/// The API server renews this lease by itself.
const IDENTITY_LEASE: &str = "/registry/leases/kube-system/apiserver-";

#[derive(Debug, thiserror::Error)]
pub enum EtcdError {
    #[error("could not reach etcd")]
    Request(#[from] reqwest::Error),
    #[error("{0} keeps coming back")]
    Persistent(String),
}

/// Keys and values are in base64, and numbers in strings, as etcd's gateway has them.
#[derive(Deserialize)]
struct Pair {
    key: String,
    #[serde(default)]
    value: String,
    create_revision: String,
}

impl Pair {
    fn path(&self) -> String {
        String::from_utf8_lossy(&BASE64_STANDARD.decode(&self.key).unwrap_or_default()).into_owned()
    }
}

pub struct Snapshot {
    client: reqwest::Client,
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

    /// The paths under `path` that are new, from there on.
    pub async fn added_under(&self, path: &str) -> Result<Vec<String>, EtcdError> {
        let mut request = folder(path);
        request["keys_only"] = json!(true);
        let added = self
            .range(request)
            .await?
            .into_iter()
            .filter(|pair| !self.values.contains_key(&pair.key));
        Ok(added.filter_map(|pair| pair.path().strip_prefix(path).map(str::to_owned)).collect())
    }

    pub async fn restore(&self) -> Result<(), EtcdError> {
        let mut last = String::new();
        for _ in 0..ROUNDS {
            let (kept, mut added): (Vec<_>, Vec<_>) = self
                .read()
                .await?
                .into_iter()
                .partition(|pair| self.values.contains_key(&pair.key));
            let kept: BTreeMap<_, _> =
                kept.into_iter().map(|pair| (pair.key, pair.value)).collect();
            if added.is_empty() && kept == self.values {
                // More may come, which the next scenario knows by their objects.
                return self.call::<Value>("deleterange", folder(EVENTS)).await.map(drop);
            }
            // Oldest first, so that owners go before they can miss their dependents. One key a
            // request, so that each deletion has a version of its own.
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

    async fn read(&self) -> Result<Vec<Pair>, EtcdError> {
        let mut pairs = self.range(folder("/registry/")).await?;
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

/// Every key under `path`, which ends in a slash.
fn folder(path: &str) -> Value {
    let past = format!("{}0", path.trim_end_matches('/'));
    json!({"key": BASE64_STANDARD.encode(path), "range_end": BASE64_STANDARD.encode(past)})
}
