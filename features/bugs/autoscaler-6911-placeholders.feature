@bug:kubernetes/autoscaler#6911 @requires:backoff
Feature: Giving up on failed launches ends no running instance

  AWS terminated a busy instance, with no drain, after a scale-up had failed. The
  autoscaler had lowered the size by every launch that it had seen fail, though one
  had succeeded since.

  @catches:stale-placeholders-removed
  Scenario: One launch succeeds between the autoscaler's refresh and its clean-up
    # symptom: was terminated while pod default/web-\S+ ran on it
    Given AWS auto scaling groups:
      | name | size | min | max |
      | a    | 2    | 1   | 5   |
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    And AWS has no capacity for "a"
    And AWS has capacity for only 1 more instance of "a" after its next DescribeScalingActivities call
    And the autoscaler is running
    When deployment "web" is scaled to 5
    Then AWS has received at least 1 SetDesiredCapacity call with a desired capacity of 3
    And deployment "web" has 3 running pods
    And no machine of "a" has been deleted
