Feature: What the harness does not simulate is skipped

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |

  Scenario: a pod of another scheduler
    When a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      schedulerName: batch
      """
    # ends here: the scheduler batch, which does not run
    Then deployment "web" has 1 running pod

  Scenario: a group that should grow for such a pod
    Given the autoscaler is running
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      schedulerName: batch
      """
    # ends here: the scheduler batch, which does not run
    Then node group "a" has size 2

  Scenario: a pod whose readiness gate has no controller
    When a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      readinessGates: [{conditionType: example.com/target}]
      """
    # ends here: readiness gate example.com/target, whose controller does not run
    Then deployment "web" has 1 ready pod

  Scenario: a host of somebody's inventory
    Given this object:
      """
      apiVersion: metal3.io/v1alpha1
      kind: BareMetalHost
      metadata: {name: u7}
      spec:
        online: true
        bootMACAddress: "02:00:00:00:00:07"
        bmc: {address: "redfish://127.0.0.1:1/redfish/v1/Systems/1", credentialsName: u7}
      """
    # ends here: no simulated server answers
    Then host "u7" is in state available

  Scenario: an autoscaler that starts during an outage
    Given the autoscaler is running
    When the API server is away from the autoscaler for 2 minutes
    And the autoscaler restarts
    # ends here: found the API server away.; a kubelet would start it again
    Then node group "a" has size 1 for the next 5 minutes
