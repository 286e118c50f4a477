@no-autoscaler
Feature: What the simulated controllers of Cluster API do not follow is skipped

  Background:
    Given Cluster API node groups:
      | name | size | min | max | kind              |
      | a    | 2    | 0   | 6   | MachineDeployment |
      | pool | 1    | 0   | 3   | MachinePool       |

  Scenario: a label that is taken off a template
    Given MachineDeployment "a" is patched with:
      """
      spec: {template: {metadata: {labels: {node.cluster.x-k8s.io/team: x}}}}
      """
    When MachineDeployment "a" is patched with:
      """
      spec: {template: {metadata: {labels: {node.cluster.x-k8s.io/team: null}}}}
      """
    # ends here: has had the label node.cluster.x-k8s.io/team taken off its template
    Then node group "a" has 2 ready nodes

  Scenario: a new template of a pool
    When MachinePool "pool" is patched with:
      """
      spec: {template: {spec: {version: v1.99.0}}}
      """
    # ends here: would replace its Machines
    Then node group "pool" has 1 ready node

  Scenario: a new size in the middle of a paused rollout
    Given MachineDeployment "a" is patched with:
      """
      spec: {template: {spec: {version: v1.99.0}}}
      """
    When MachineDeployment "a" is patched with:
      """
      spec: {paused: true, replicas: 5}
      """
    # ends here: resized in the middle of a paused rollout
    Then node group "a" has size 5
