//! The steps that only one provider has. All other steps on node groups work with any provider.

use super::Definition;
mod aws_calls;
mod aws_instances;
mod cluster_api;
mod karpenter;
mod machine_api;
mod machines;

/// Each provider's steps, under the heading that the step reference gives them.
pub fn topics() -> [(&'static str, Vec<Definition>); 5] {
    [
        ("The Machine API", machine_api::definitions()),
        ("Cluster API", cluster_api::definitions()),
        ("The Machine API or Cluster API", machines::definitions()),
        ("AWS", [aws_instances::definitions(), aws_calls::definitions()].concat()),
        ("Karpenter", karpenter::definitions()),
    ]
}
