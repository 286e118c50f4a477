Feature: The examples of the steps on pools, types and launches

  Scenario: A pool launches its types, at their prices
    Given instance types:
      | name      | cpu | price |
      | m5.xlarge | 4   | 0.15  |
    And node pools:
      | name | size | min | max | types     |
      | a    | 0    | 0   | 3   | m5.xlarge |
    And the autoscaler is running
    When a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    Then node group "a" has 1 node of type "m5.xlarge"
    When deployment "web" is scaled to 2
    Then 2 machines of "a" have been launched
    And the nodes cost 0.3 an hour

  Scenario: A group's first machines were not launched
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |
    And the autoscaler is running
    Then no machine of "a" has been launched
