@profile:operator
Feature: A MachineAutoscaler gives its MachineSet bounds

  The bounds are annotations, which the autoscaler reads. They last as long as
  the MachineAutoscaler points at the set.

  Background:
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |
      | b    | 1    | 1   | 3   |
    And this object:
      """
      apiVersion: autoscaling.openshift.io/v1beta1
      kind: MachineAutoscaler
      metadata: {name: first}
      spec:
        minReplicas: 1
        maxReplicas: 3
        scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: a}
      """
    And MachineSet "a" matches:
      """
      metadata:
        annotations: {machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "3"}
      """

  @core @id:bounds-annotated
  Scenario: The set gets the bounds, and each change of them
    Then MachineSet "a" matches:
      """
      metadata:
        annotations:
          machine.openshift.io/cluster-api-autoscaler-node-group-min-size: "1"
          machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "3"
      """
    When MachineAutoscaler "first" is patched with:
      """
      spec: {minReplicas: 0, maxReplicas: 5}
      """
    Then MachineSet "a" matches:
      """
      metadata:
        annotations:
          machine.openshift.io/cluster-api-autoscaler-node-group-min-size: "0"
          machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "5"
      """

  @core @id:bounds-repaired
  Scenario: A bound that somebody changes on the set is put back
    When MachineSet "a" is patched with:
      """
      metadata:
        annotations: {machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "9"}
      """
    Then MachineSet "a" matches:
      """
      metadata:
        annotations: {machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "3"}
      """

  @core @id:bounds-invalid
  Scenario: Bounds that are upside down do not reach the set
    When MachineAutoscaler "first" is patched with:
      """
      spec: {minReplicas: 4}
      """
    Then MachineSet "a" matches for the next 2 minutes:
      """
      metadata:
        annotations: {machine.openshift.io/cluster-api-autoscaler-node-group-min-size: "1"}
      """

  @core @id:bounds-target-changed
  Scenario: The bounds move with the target
    When MachineAutoscaler "first" is patched with:
      """
      spec: {scaleTargetRef: {name: b}}
      """
    Then MachineSet "b" matches:
      """
      metadata:
        annotations: {machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "3"}
      """
    And MachineSet "a" matches:
      """
      metadata:
        annotations:
          autoscaling.openshift.io/machineautoscaler: null
          machine.openshift.io/cluster-api-autoscaler-node-group-min-size: null
          machine.openshift.io/cluster-api-autoscaler-node-group-max-size: null
      """

  @core @id:bounds-finalizer
  Scenario: The bounds go with the MachineAutoscaler
    When MachineAutoscaler "first" is deleted
    Then MachineAutoscaler "first" does not exist
    And MachineSet "a" matches for the next 1 minute:
      """
      metadata:
        annotations:
          autoscaling.openshift.io/machineautoscaler: null
          machine.openshift.io/cluster-api-autoscaler-node-group-min-size: null
          machine.openshift.io/cluster-api-autoscaler-node-group-max-size: null
      """

  @core @id:bounds-missing-target
  Scenario: One whose target is gone can be deleted
    Given MachineSet "a" is deleted
    When MachineAutoscaler "first" is deleted
    Then MachineAutoscaler "first" does not exist

  @requires:operator-events @id:bounds-unknown-target
  Scenario: A target that does not exist is reported
    When MachineAutoscaler "first" is patched with:
      """
      spec: {scaleTargetRef: {name: nowhere}}
      """
    Then there is a "FailedGetTarget" event for MachineAutoscaler "first"
    And MachineSet "b" matches:
      """
      metadata:
        annotations: {machine.openshift.io/cluster-api-autoscaler-node-group-max-size: null}
      """

  @requires:capacity-annotations @id:bounds-capacity-keys
  Scenario: A capacity under the old keys is copied to the new ones
    Given MachineSet "b" is patched with:
      """
      metadata:
        annotations: {machine.openshift.io/vCPU: "8", machine.openshift.io/GPU: "2"}
      """
    When MachineAutoscaler "first" is patched with:
      """
      spec: {scaleTargetRef: {name: b}}
      """
    Then MachineSet "b" matches:
      """
      metadata:
        annotations:
          capacity.cluster-autoscaler.kubernetes.io/cpu: "8"
          capacity.cluster-autoscaler.kubernetes.io/gpu-count: "2"
          capacity.cluster-autoscaler.kubernetes.io/gpu-type: nvidia.com/gpu
      """

  Rule: A set has one owner

    Background:
      When this object:
        """
        apiVersion: autoscaling.openshift.io/v1beta1
        kind: MachineAutoscaler
        metadata: {name: second}
        spec:
          minReplicas: 0
          maxReplicas: 9
          scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: a}
        """

    @core @id:bounds-one-owner
    Scenario: A second MachineAutoscaler changes nothing, coming or going
      Then MachineSet "a" matches for the next 2 minutes:
        """
        metadata:
          annotations: {machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "3"}
        """
      When MachineAutoscaler "second" is deleted
      Then MachineSet "a" matches for the next 2 minutes:
        """
        metadata:
          annotations: {machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "3"}
        """

    @requires:operator-events @id:bounds-second-owner-reported
    Scenario: It is told so
      Then there is a "FailedSetOwner" event for MachineAutoscaler "second"
      And MachineSet "a" matches:
        """
        metadata:
          annotations: {machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "3"}
        """
