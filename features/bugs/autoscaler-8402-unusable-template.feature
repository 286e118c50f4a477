@bug:kubernetes/autoscaler#8402
Feature: A group whose nodes cannot be foreseen stops no other

  One empty group with an unknown instance type kept every group from growing.
  The error over its template ended each loop.

  @catches:bad-template-ends-loop
  Scenario: The sound group grows
    # symptom: ^sizes sound 1, odd 0$
    Given AWS auto scaling groups:
      | name  | size | min | max | instance type | tags                                   |
      | sound | 1    | 1   | 3   | m5.xlarge     | k8s.io/cluster-autoscaler/enabled=true |
      | odd   | 0    | 0   | 3   | z99.unheard   | k8s.io/cluster-autoscaler/enabled=true |
    And the autoscaler is running
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then the node groups have sizes:
      | name  | size |
      | sound | 2    |
      | odd   | 0    |
    And deployment "web" has 2 running pods
