@bug:kubernetes/autoscaler#7667 @requires:resource-limits @requires:upstream-events
Feature: Events explain a cluster that is at its node limit

  At the cluster's node limit a pod stayed Pending, and no event said why. The refusal
  was right, but only the log told of it.

  @catches:node-limit-unannounced
  Scenario: The cluster and the pod each get one
    # symptom: ^none$
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 2   | 5   |
    # The control plane's node counts too.
    And the autoscaler is running with:
      | max-nodes-total | 3 |
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    Then there is a "MaxNodesTotalReached" event
    And there is a "NotTriggerScaleUp" event for deployment "web" containing "max total nodes in cluster reached"
    And node group "a" has size 2 for the next 1 minute
