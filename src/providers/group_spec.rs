//! A node group as a scenario describes it.

use k8s_openapi::api::core::v1::Taint;

use crate::{k8s::object::Labels, sim::Hardware};

/// One row of a table of groups.
#[derive(Clone, Debug)]
pub struct GroupSpec {
    pub name: String,
    /// The number of nodes that the group begins with.
    pub size: u32,
    pub min: u32,
    pub max: u32,
    pub hardware: Hardware,
    /// The labels and the taints of the group's nodes.
    pub labels: Labels,
    pub taints: Vec<Taint>,
    /// The cells under the provider's own columns, keyed by column name. They are already checked.
    pub own_cells: Labels,
}
