Feature: The shop grows for a sale

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 5   |
    And the autoscaler is running

  Scenario: A sale stays within the budget
    Given a budget of 3 nodes
    When a deployment "checkout" with 3 replicas requesting 3 CPU and 1Gi
    Then node group "a" has 3 ready nodes
    And "a" has stayed within the budget

  Scenario: The group grows in one move
    When a deployment "checkout" with 4 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """yaml
      terminationGracePeriodSeconds: 5
      """
    Then deployment "checkout" has 4 running pods
    And no machine of "a" has been deleted
    And the sizes of "a" have been:
      | 1 | 4 |
