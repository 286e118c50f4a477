Feature: An empty ARM MachineSet that does not tell its architecture

  Background:
    Given machine sets on AWS:
      | name | size | min | max | instance type |
      | arm  | 0    | 0   | 2   | m6g.xlarge    |
    And MachineSet "arm" is patched with:
      """
      metadata: {annotations: {capacity.cluster-autoscaler.kubernetes.io/labels: null}}
      """
    And a deployment "native" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {kubernetes.io/arch: arm64}
      """

  Scenario: It grows for a pod that wants ARM if the autoscaler is told the default
    When the autoscaler is running with:
      | scale-up-from-zero-default-arch | arm64 |
    Then deployment "native" has 1 running pod

  Scenario: It is taken for x86-64 otherwise
    When the autoscaler is running
    Then there is a "NotTriggerScaleUp" event
    And node group "arm" has size 0
