Feature: The built-in autoscaler names what is wrong with a group, and scales the others

  Background:
    Given node groups:
      | name   | size | min | max |
      | broken | 0    | 0   | 3   |
      | sound  | 1    | 1   | 3   |
    And the autoscaler is running

  Scenario Outline: A malformed annotation
    Given MachineSet "broken" is patched with:
      """
      metadata: {annotations: {<key>: <value>}}
      """
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 2 running pods in node group "sound"
    And the autoscaler log matches "MachineSet/openshift-machine-api/broken.*<message>"

    Examples:
      | key                                                             | value | message                                  |
      | machine.openshift.io/cluster-api-autoscaler-node-group-max-size | many  | max-size: .many. is not a count; write a |
      | machine.openshift.io/cluster-api-autoscaler-node-group-min-size | "4"   | its maximum 3 is below its minimum 4     |
      | machine.openshift.io/cluster-api-autoscaler-node-group-min-size | null  | it has a maximum only; add               |
      | capacity.cluster-autoscaler.kubernetes.io/memory                | 16GB  | cannot grow from zero.*write it like     |
      | capacity.cluster-autoscaler.kubernetes.io/taints                | k     | taints: .k. is not a taint; write        |

  Scenario: A malformed or misspelt option
    When MachineSet "sound" is patched with:
      """
      metadata:
        annotations:
          machine.openshift.io/autoscaling-options-scaledownutilizationthreshold: half
          machine.openshift.io/autoscaling-options-unneeded: 1m
      """
    Then the autoscaler log contains "scaledownutilizationthreshold=half: write a number from 0 to 1"
    And the autoscaler log contains "unneeded=1m: there is no such option"

  Scenario: A group whose machines cannot be made
    Given MachineSet "broken" is patched with:
      """
      spec: {template: {spec: {providerSpec: {value: {capacity: {cpu: many}}}}}}
      """
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then there is a "ScaleUpFailed" event containing "capacity.cpu"
    And deployment "web" has 2 running pods in node group "sound"

  Scenario: A Machine that a dying autoscaler had marked for deletion is unmarked
    Given the bounds of "broken" are changed to 0 and 0
    And MachineSet "sound" is patched with:
      """
      spec:
        template:
          metadata:
            annotations:
              machine.openshift.io/delete-machine: earlier
              machine.openshift.io/cluster-api-delete-machine: earlier
      """
    And a deployment "first" with 1 replica requesting 3 CPU and 1Gi
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And deployment "web" has 2 running pods
    And node group "sound" has 2 machines with the annotation "machine.openshift.io/delete-machine"
    When the nodes of "sound" are patched with:
      """
      spec: {taints: [{key: ToBeDeletedByClusterAutoscaler, effect: NoSchedule}]}
      """
    Then node group "sound" has 0 machines with the annotation "machine.openshift.io/delete-machine"
    When deployment "first" is scaled to 0
    Then node group "sound" has 2 ready nodes within 15 minutes
    And no pod of deployment "web" has been evicted
