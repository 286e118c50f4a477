@profile:resource-metrics @core
Feature: An HPA follows the load on its pods

  A total load is shared among the ready pods, so each step of the HPA changes
  what it measures next. No load is near the edge between two replica counts.

  Background:
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 64  |

  @id:hpa-cpu-up
  Scenario: A deployment grows from 1 to 3, and then to 5
    Given a deployment "web" with 1 replica requesting 1 CPU and 100Mi
    And deployment "web" has a total load of 1400m CPU
    When an HPA for deployment "web" with 1 to 9 replicas targeting 50% CPU
    Then deployment "web" has 3 replicas
    When deployment "web" has a total load of 2400m CPU
    Then HPA "web" measures 48% CPU
    And deployment "web" never has more than 5 replicas

  @id:hpa-cpu-down
  Scenario: A deployment shrinks from 5 to 3, and then to 1, each time after five minutes
    Given a deployment "web" with 5 replicas requesting 1 CPU and 100Mi
    And deployment "web" has a total load of 1400m CPU
    When an HPA for deployment "web" with 1 to 9 replicas targeting 50% CPU
    Then deployment "web" has at most 4 replicas within 6 minutes, but not before 4m45s
    And deployment "web" has 3 replicas within 1 minute
    When deployment "web" has a total load of 200m CPU
    Then deployment "web" has 1 replica within 8 minutes, but not before 4m30s

  @id:hpa-light-load
  Scenario: A light load moves one pod to two, and back
    Given a deployment "web" with 1 replica requesting 100m CPU and 100Mi
    And deployment "web" has a total load of 80m CPU
    When an HPA for deployment "web" with 1 to 5 replicas targeting 50% CPU
    Then deployment "web" has 2 replicas
    When deployment "web" has a total load of 20m CPU
    Then the replicas of deployment "web" have been 1, 2, 1 within 10 minutes

  @id:hpa-tolerance
  Scenario: A load within a tenth of the target changes nothing
    Given a deployment "web" with 2 replicas requesting 1 CPU and 100Mi
    And deployment "web" has a total load of 1080m CPU
    When an HPA for deployment "web" with 2 to 5 replicas targeting 50% CPU
    Then HPA "web" measures 54% CPU
    When deployment "web" has a total load of 1200m CPU
    Then the replicas of deployment "web" have been 2, 3

  @id:hpa-several-metrics
  Scenario: Of several metrics, the one that asks for most wins
    Given a deployment "web" with 1 replica requesting 1 CPU and 100Mi
    And deployment "web" has a total load of 800m CPU
    And deployment "web" has a total load of 140Mi memory
    When an HPA for deployment "web" with:
      """
      maxReplicas: 9
      metrics:
        - type: Resource
          resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
        - type: Resource
          resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}
      """
    Then deployment "web" has 3 replicas
    When deployment "web" has a total load of 1800m CPU
    Then deployment "web" has 4 replicas
