@bug:kubernetes/autoscaler#3797
Feature: A scale-down of many groups does not get the autoscaler throttled

  A scale-down of many groups made AWS throttle the autoscaler. After each group's
  deletion it read all the groups again, where once in the next loop would do.

  @catches:refresh-after-each-removal @timer:aws-refresh
  Scenario: Ten groups shrink within a budget of ten reads a minute
    # symptom: refused with Throttling
    Given AWS auto scaling groups:
      | name      | size | min | max |
      | g-{1..10} | 1    | 0   | 2   |
    And AWS throttles DescribeAutoScalingGroups calls above 10 a minute
    When the autoscaler is running with:
      | scale-down-unneeded-time | 2m |
    Then AWS has refused no DescribeAutoScalingGroups call
    And the node groups have a total size of 0
