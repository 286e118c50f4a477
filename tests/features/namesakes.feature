Feature: Kinds of one name in two API groups are told apart

  Each scenario gets as far as its marked step, which shows that the steps above it hold.

  Background:
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 1   | 2   |
    And MachineSet "a" exists
    And these objects:
      """yaml
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: machinesets.cluster.x-k8s.io}
      spec:
        group: cluster.x-k8s.io
        scope: Namespaced
        names: {kind: MachineSet, plural: machinesets}
        versions:
          - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
      ---
      {apiVersion: cluster.x-k8s.io/v1, kind: MachineSet, metadata: {name: a, namespace: openshift-machine-api}, spec: {replicas: 7}}
      ---
      {apiVersion: cluster.x-k8s.io/v1, kind: MachineSet, metadata: {name: b}, spec: {replicas: 5}}
      """

  Scenario: the other group's object is seen
    # ends here: MachineSet.cluster.x-k8s.io "default/b" does not exist.*\nseen: +it exists
    Then MachineSet.cluster.x-k8s.io "b" does not exist

  Scenario: each has its own replicas
    Then MachineSet.cluster.x-k8s.io "openshift-machine-api/a" has 7 replicas
    And MachineSet.machine.openshift.io "a" has 1 replica
    And node group "a" has size 1
    # ends here: seen: +replicas 1
    And MachineSet "a" has 7 replicas
