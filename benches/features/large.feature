Feature: A large cluster

  Scenario: 10,000 pods fill 1,000 nodes
    Given node groups:
      | name | size | min | max  |
      | a    | 900  | 1   | 2000 |
    And the autoscaler is running
    When a deployment "web" with 10000 replicas requesting 380m CPU and 1Gi
    Then node group "a" has 1000 ready nodes within 10 minutes
    And deployment "web" has 10000 running pods
