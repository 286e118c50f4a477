//! The cells that describe nodes in a table.

use k8s_openapi::api::core::v1::Taint;

use super::{dump::NodeRecord, names::Names};
use crate::{
    k8s::{
        names::{DISK_RESOURCE, GPU_RESOURCE},
        object::Labels,
        quantity::{Amount, Resources},
    },
    sim::Hardware,
    suite::writing,
};

/// The resources of which a kubelet keeps some from pods.
const RESERVABLE: [&str; 3] = ["cpu", "memory", DISK_RESOURCE];

/// Each cell with the name of its column.
pub type Row = Vec<(&'static str, String)>;

/// What a node has, and what pods can have of that.
#[derive(Clone, Default, PartialEq)]
pub struct Size {
    pub capacity: Resources,
    pub allocatable: Resources,
}

impl From<&Hardware> for Size {
    fn from(hardware: &Hardware) -> Self {
        Self { capacity: hardware.capacity(), allocatable: hardware.allocatable() }
    }
}

impl Size {
    /// A node that has never reported its resources gets those of a table's usual node.
    pub fn of(node: &NodeRecord) -> Self {
        let mut size = Self::from(&Hardware::default());
        let is_simulated = |name: &str| {
            RESERVABLE.contains(&name)
                || name == "pods"
                || name.starts_with("hugepages-")
                || name.contains('/')
        };
        for (name, free) in node
            .allocatable
            .iter()
            .filter(|(name, free)| is_simulated(name) && *free > Amount::ZERO)
        {
            let whole =
                if RESERVABLE.contains(&name) { node.capacity.get(name).max(free) } else { free };
            size.capacity.set(name, whole);
            size.allocatable.set(name, free);
        }
        size
    }

    /// The cells under `cpu`, `memory`, `gpu`, `resources` and `reserved`. What a table takes for
    /// granted is left out.
    pub fn cells(&self, names: &mut Names) -> Row {
        let usual = Self::from(&Hardware::default());
        let is_usual = |name: &str| {
            (self.capacity.get(name), self.allocatable.get(name))
                == (usual.capacity.get(name), usual.allocatable.get(name))
        };
        let others = self
            .capacity
            .iter()
            .filter(|(name, _)| !["cpu", "memory", GPU_RESOURCE].contains(name) && !is_usual(name));
        let reserved =
            RESERVABLE.map(|name| (name, self.capacity.get(name) - self.allocatable.get(name)));
        let reserved = reserved
            .into_iter()
            .filter(|(name, it)| !is_usual(name) && (*it > Amount::ZERO || *name == DISK_RESOURCE));
        let gpus = Some(self.capacity.get(GPU_RESOURCE)).filter(|it| *it > Amount::ZERO);
        vec![
            ("cpu", amount("cpu", self.capacity.get("cpu"))),
            ("memory", self.capacity.get("memory").to_string()),
            ("gpu", gpus.map(|it| amount(GPU_RESOURCE, it)).unwrap_or_default()),
            ("resources", resources(names, &others.collect())),
            ("reserved", resources(names, &reserved.collect())),
        ]
    }
}

/// Writes a count as a plain number, where a quantity would make 1024 into `1Ki`.
fn amount(resource: &str, amount: Amount) -> String {
    let is_whole = amount.rounded_up_to(Amount::whole(1)) == amount;
    match resource == "pods" || resource.contains('/') || (resource == "cpu" && is_whole) {
        true => amount.holds(Amount::whole(1)).to_string(),
        false => amount.to_string(),
    }
}

pub fn resources(names: &mut Names, all: &Resources) -> String {
    joined(all.iter().map(|(name, it)| format!("{}={}", names.key(name), amount(name, it))))
}

pub fn labels(names: &mut Names, all: &Labels) -> String {
    joined(names.labels(all).iter().map(|(key, value)| format!("{key}={value}")))
}

pub fn taints(names: &mut Names, all: &[Taint]) -> String {
    joined(names.taints(all).into_iter().map(|Taint { key, value, effect, .. }| match value {
        Some(value) => format!("{key}={value}:{effect}"),
        None => format!("{key}:{effect}"),
    }))
}

pub fn joined(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

/// Whether a NodePool may give its nodes this label, which it may not in Kubernetes' own domains.
pub fn is_users_label(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    !["kubernetes.io", "k8s.io", "karpenter.sh", "kwok.sh"].iter().any(|it| domain.ends_with(it))
}

/// The table of these rows, without the columns that are empty in all of them.
pub fn table(rows: &[Row]) -> String {
    let mut header = Vec::new();
    for (column, _) in rows.iter().flatten() {
        let is_used = || rows.iter().flatten().any(|(own, cell)| own == column && !cell.is_empty());
        if !header.iter().any(|(own, _)| own == column) {
            header.push((*column, is_used()));
        }
    }
    header.retain(|(_, is_used)| *is_used);
    let cells = |row: &Row| {
        let cell = |(column, _): &(&str, bool)| {
            row.iter().find(|it| it.0 == *column).map(|it| it.1.clone()).unwrap_or_default()
        };
        header.iter().map(cell).collect()
    };
    let names = header.iter().map(|(column, _)| (*column).to_owned()).collect();
    writing::table(&Vec::from_iter([names].into_iter().chain(rows.iter().map(cells))))
}
