@bug:kubernetes/kubernetes#97348
Feature: Stabilisation never scales up once the load has fallen

  An HPA that had ridden out a short spike scaled up when the load fell. Its rule for
  scaling down took the highest recent wish, even above the present number.

  @fails-on-kubernetes:1.20
  Scenario: A spike and then a lull leave the pods as they are
    # symptom: replicas 3$
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 16  |
    And a deployment "web" with 2 replicas requesting 1 CPU and 100Mi
    And deployment "web" has a total load of 100Mi memory
    And an HPA for deployment "web" with:
      """
      minReplicas: 2
      maxReplicas: 10
      metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]
      behavior:
        scaleUp: {stabilizationWindowSeconds: 1800}
        scaleDown: {stabilizationWindowSeconds: 1800}
      """
    And HPA "web" measures 50% memory
    When deployment "web" has a total load of 150Mi memory
    And HPA "web" has had condition AbleToScale True with reason ScaleUpStabilized
    And deployment "web" has a total load of 40Mi memory
    Then deployment "web" never has more than 2 replicas
    And HPA "web" measures 20% memory
