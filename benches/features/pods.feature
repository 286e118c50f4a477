Feature: A small scenario on the stepped clock

  Scenario: A group grows for 20 pods
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 5   |
    And the autoscaler is running
    When a deployment "web" with 20 replicas requesting 500m CPU and 1Gi
    Then node group "a" has 3 ready nodes within 10 minutes
