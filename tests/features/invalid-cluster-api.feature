@no-autoscaler
Feature: Objects of Cluster API that cannot be simulated are bad input

  Scenario: a misspelt field
    # ends here: replcas
    Given this object:
      """
      apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineDeployment
      metadata: {name: a}
      spec: {clusterName: c, replcas: 1, template: {spec: {infrastructureRef: {apiGroup: a.dev, kind: T, name: t}}}}
      """
    Then node group "a" has size 1

  Scenario: no cluster
    # ends here: it has no spec.clusterName; add one
    Given this object:
      """
      apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineDeployment
      metadata: {name: a}
      spec: {template: {spec: {infrastructureRef: {apiGroup: a.dev, kind: T, name: t}}}}
      """
    Then node group "a" has size 1

  Scenario: nodes of no size
    Given this object:
      """
      apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineDeployment
      metadata: {name: a}
      spec: {clusterName: c, template: {spec: {infrastructureRef: {apiGroup: a.dev, kind: T, name: t}}}}
      """
    # ends here: MachineDeployment "a": the size of its nodes is unknown; give
    Then node group "a" has 1 ready node

  Scenario: two groups of one name
    Given Cluster API node groups:
      | name | size | min | max | kind        |
      | a    | 0    | 0   | 3   | MachinePool |
    # ends here: no step can tell it from
    And this object:
      """
      apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineDeployment
      metadata: {name: a}
      spec: {clusterName: c, template: {spec: {infrastructureRef: {apiGroup: a.dev, kind: T, name: t}}}}
      """
    Then node group "a" has size 1

  Scenario: a malformed label
    Given Cluster API node groups:
      | name | size | min | max |
      | a    | 1    | 0   | 3   |
    # ends here: a label of its template is malformed
    When MachineDeployment "a" is patched with:
      """
      spec: {template: {metadata: {labels: {team: "a b"}}}}
      """
    Then node group "a" has size 1

  Scenario: a Machine of v1beta2 is never in phase Failed
    Given Cluster API node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |
    When 1 machine of "a" fails
    # ends here: never in phase Failed; use v1beta1
    Then node group "a" has 0 Cluster API machines in phase Failed

  Scenario: a MachineSet that a MachineDeployment would adopt
    # ends here: it selects the MachineSet "a-1"; leave that out
    Given these objects:
      """
      apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineDeployment
      metadata:
        name: a
        annotations:
          cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "1"
          cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "4"
          capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
          capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
      spec:
        clusterName: c
        replicas: 2
        selector: {matchLabels: {cluster.x-k8s.io/cluster-name: c}}
        template: {spec: {infrastructureRef: {apiGroup: a.dev, kind: T, name: t}}}
      ---
      apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineSet
      metadata: {name: a-1, labels: {cluster.x-k8s.io/cluster-name: c}}
      spec: {clusterName: c, replicas: 0, template: {spec: {infrastructureRef: {apiGroup: a.dev, kind: T, name: t}}}}
      """
    Then node group "a" has size 2
