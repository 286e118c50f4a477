@bug:kubernetes/autoscaler#9360 @requires:backoff @requires:expanders
Feature: Nodes that will never come do not keep another group from growing

  A pod waited for good on a group whose launch had failed. That group's size could not
  be lowered, and its missing node still counted as upcoming.

  @catches:failed-nodes-count-as-upcoming
  Scenario: The other group grows while the failed one keeps its size
    # symptom: ^sizes small 2, large 1$
    Given AWS auto scaling groups:
      | name  | size | min | max | cpu |
      | small | 1    | 1   | 3   | 4   |
      | large | 1    | 1   | 3   | 5   |
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And AWS has no capacity for "small"
    And the autoscaler is running with:
      | expander | least-waste |
    When deployment "web" is scaled to 3
    And AWS has received at least 1 SetDesiredCapacity call for "small"
    And AWS fails every SetDesiredCapacity call for "small" with AccessDenied
    Then the node groups have sizes within 20 minutes:
      | name  | size |
      | small | 2    |
      | large | 2    |
    And deployment "web" has 3 running pods
