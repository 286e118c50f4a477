Feature: The HPA controller's window for scaling down is judged to the second

  Background:
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 64  |
    And a deployment "web" with 1 replica requesting 1 CPU and 100Mi
    And deployment "web" has a total load of 1400m CPU
    And an HPA for deployment "web" with 1 to 9 replicas targeting 50% CPU
    And deployment "web" has 3 replicas
    When deployment "web" has a total load of 200m CPU

  Scenario: The replicas stay for 280 seconds, and have fallen 80 seconds later
    Then deployment "web" has 3 replicas for the next 280 seconds
    And deployment "web" has 1 replica within 80 seconds

  Scenario: False: they stay for 6 minutes
    Then deployment "web" has 3 replicas for the next 6 minutes

  Scenario: False: they fall within 4 minutes
    Then deployment "web" has 1 replica within 4 minutes
