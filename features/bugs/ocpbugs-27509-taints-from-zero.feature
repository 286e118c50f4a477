@bug:OCPBUGS-27509 @requires:scale-from-zero
Feature: An empty MachineSet's taints are heeded

  An empty MachineSet grew for a pod that did not tolerate its nodes' taint. The
  autoscaler failed to read the taints of the Machine template, and only logged it.

  @catches:template-taints-ignored
  Scenario: It grows only for a pod that tolerates them
    # symptom: ^size 1$
    Given machine sets on AWS:
      | name | size | min | max | taints                  |
      | db   | 0    | 0   | 2   | dedicated=db:NoSchedule |
    # The report's builds read only OpenShift's own annotations.
    And MachineSet "db" is patched with:
      """
      metadata:
        annotations: {machine.openshift.io/vCPU: "4", machine.openshift.io/memoryMb: "16384"}
      """
    And the autoscaler is running
    When a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    Then node group "db" has size 0 for the next 3 minutes
    When a deployment "db" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
      """
      tolerations: [{key: dedicated, value: db}]
      """
    Then deployment "db" has 1 running pod
    And node group "db" has size 1
