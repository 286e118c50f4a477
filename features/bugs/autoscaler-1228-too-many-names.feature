@bug:kubernetes/autoscaler#1228
Feature: An autoscaler can have more groups than one request may name

  With many auto scaling groups, the autoscaler could read none of them. It named them
  all in one request, which AWS refused.

  @catches:group-names-not-batched
  Scenario: The last of 101 groups grows
    # symptom: refused with ValidationError
    Given AWS auto scaling groups:
      | name           | size | min | max | instance type | cpu | tags       |
      | small-{1..100} | 0    | 0   | 1   | m5.large      | 2   | team=other |
      | worker         | 1    | 1   | 2   | m5.xlarge     | 4   | team=other |
    And the autoscaler is running with:
      | nodes | 0:1:small-{1..100} |
      | nodes | 1:2:worker         |
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then AWS has refused no DescribeAutoScalingGroups call
    And node group "worker" has size 2
    And deployment "web" has 2 running pods
