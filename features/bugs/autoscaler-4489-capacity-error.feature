@bug:kubernetes/autoscaler#4489 @requires:backoff @requires:expanders
Feature: A lack of capacity in AWS is noticed at once

  When AWS had no capacity, a pod waited out the whole provision time before another
  group was tried. The group's scaling activities had told of the failure from the start.

  @catches:failed-launches-unread
  Scenario: The other group grows long before the provision time is over
    # symptom: ^size 1$
    Given AWS auto scaling groups:
      | name  | size | min | max | cpu |
      | small | 1    | 1   | 3   | 4   |
      | large | 1    | 1   | 3   | 5   |
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And AWS has no capacity for "small"
    And the autoscaler is running with:
      | expander                | least-waste |
      | max-node-provision-time | 15m         |
    When deployment "web" is scaled to 3
    Then AWS has received at least 1 SetDesiredCapacity call for "small" with a desired capacity of 2
    And node group "large" has size 2 within 4 minutes
    And deployment "web" has 3 running pods
