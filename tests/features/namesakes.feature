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

  Scenario: a pod's events are not those of its owner's namesake
    Given these objects:
      """yaml
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: statefulsets.example.com}
      spec:
        group: example.com
        scope: Namespaced
        names: {kind: StatefulSet, plural: statefulsets}
        versions:
          - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
      ---
      {apiVersion: example.com/v1, kind: StatefulSet, metadata: {name: db}}
      ---
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        selector: {matchLabels: {app: db}}
        template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}
      """
    Then there is a "Scheduled" event for StatefulSet "db"
    # ends here: expected: .*Scheduled
    And there is a "Scheduled" event for StatefulSet.example.com "db" within 10 seconds

  Scenario: the operator does not take a namesake for its target
    When these objects:
      """yaml
      apiVersion: autoscaling.openshift.io/v1beta1
      kind: MachineAutoscaler
      metadata: {name: other}
      spec: {minReplicas: 1, maxReplicas: 1, scaleTargetRef: {apiVersion: cluster.x-k8s.io/v1, kind: MachineSet, name: a}}
      """
    Then there is a "FailedGetTarget" event for MachineAutoscaler "other"
    # ends here: expected: .*SuccessfulUpdate
    And there is a "SuccessfulUpdate" event for MachineAutoscaler "other"

  Scenario: an object is read in its kind's preferred version, whichever version made it
    Given a deployment "web" with 1 replica requesting 100m CPU and 1Gi
    And these objects:
      """yaml
      apiVersion: autoscaling/v1
      kind: HorizontalPodAutoscaler
      metadata: {name: web}
      spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 2, targetCPUUtilizationPercentage: 50}
      """
    # ends here: seen: +spec.metrics
    Then HPA "web" matches:
      """yaml
      spec: {metrics: null}
      """
