@bug:1880930 @founding
Feature: A few pending pods are enough to grow a group

  Two pods stayed Pending while each loop logged "No expansion options", yet 40
  replicas made the cluster grow. The report was closed with no cause found, so
  this feature is a reconstruction: an autoscaler that takes young unready nodes
  for upcoming ones shows the whole symptom, as release 1.34 does. Nobody can
  now show that this was the reported cluster's cause.

  Background:
    Given node groups:
      | name   | size | min | max |
      | worker | 2    | 2   | 6   |

  @catches:unready-nodes-count-as-upcoming @profile:node-scaling @core @id:up-unready-group
  Scenario: Two pending pods grow a group whose nodes are unready
    # symptom: ^size 2$
    Given the autoscaler is running
    And the nodes of "worker" become unready
    And a deployment "build" with 1 replica requesting 64 CPU and 1Gi
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then node group "worker" has size 4
    And deployment "web" has 2 running pods

  Scenario: Forty pending pods grow that group too
    Given the autoscaler is running
    And the nodes of "worker" become unready
    When a deployment "web" with 40 replicas requesting 3 CPU and 1Gi
    Then node group "worker" has size 6
    And deployment "web" has 4 running pods

  Scenario: One pending pod is enough in a healthy group
    Given a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And the autoscaler is running
    Then node group "worker" has size 2 for the next 1 minute
    When deployment "web" is scaled to 3
    Then node group "worker" has size 3
    And deployment "web" has 3 running pods

  Scenario: A group with no MachineAutoscaler does not grow
    Given a ClusterAutoscaler with:
      """
      {}
      """
    And MachineAutoscaler "worker" is deleted
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    Then there is a "NotTriggerScaleUp" event for deployment "web"
    And node group "worker" has size 2 for the next 5 minutes
    And deployment "web" has 1 pending pod

  @bug:1891551
  Scenario: After a restart with no ready node, a pod that selects the OS still gets one
    Given MachineSet "worker" is patched with:
      """
      metadata:
        annotations:
          machine.openshift.io/vCPU: "4"
          machine.openshift.io/memoryMb: "16384"
      """
    And the autoscaler is running
    And the nodes of "worker" become unready
    And the autoscaler restarts
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      nodeSelector:
        kubernetes.io/os: linux
      """
    Then deployment "web" has at least 1 running pod

  Scenario: When no group can help, the pod's event says why
    Given the autoscaler is running
    When a deployment "build" with 1 replica requesting 64 CPU and 1Gi
    Then there is a "NotTriggerScaleUp" event for deployment "build" containing "Insufficient cpu"
    And node group "worker" has size 2 for the next 1 minute
