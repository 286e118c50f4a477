@profile:node-scaling @requires:group-options
Feature: A MachineSet's annotations speak for that group alone

  @requires:consolidation @id:group-threshold
  Scenario: A group has a threshold of its own
    Given machine sets on AWS:
      | name  | size | min | max |
      | eager | 1    | 0   | 1   |
      | usual | 1    | 0   | 1   |
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And machine sets on AWS:
      | name | size | min | max | cpu |
      | new  | 1    | 1   | 1   | 8   |
    And MachineSet "eager" is patched with:
      """
      metadata:
        annotations: {machine.openshift.io/autoscaling-options-scaledownutilizationthreshold: "0.8"}
      """
    And the autoscaler is running with:
      | scale-down-unneeded-time | 3m |
    Then node group "eager" has size 0 within 10 minutes
    And node group "usual" has size 1 for the next 10 minutes

  @id:group-malformed-option
  Scenario: A malformed option stops no group
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 1   | 2   |
      | b    | 1    | 1   | 2   |
    And MachineSet "a" is patched with:
      """
      metadata:
        annotations: {machine.openshift.io/autoscaling-options-maxnodeprovisiontime: soon}
      """
    And the autoscaler is running
    When a deployment "web" with 4 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 4 running pods
