@profile:resource-metrics
Feature: An HPA is careful with pods that it cannot judge

  Background:
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 64  |

  @core @id:hpa-start-up-load
  Scenario: What a pod burns before it is ready is no load
    Given a deployment "web" with 1 replica requesting 1 CPU and 100Mi, and this pod spec:
      """
      containers: [{name: app, readinessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 300}}]
      """
    And container "app" of deployment "web" uses 400m CPU
    And container "app" of deployment "web" uses 4 CPU for its first 3 minutes
    When an HPA for deployment "web" with 1 to 5 replicas targeting 50% CPU
    Then there is a "FailedGetResourceMetric" event for HPA "web" containing "pods might be unready"
    And HPA "web" measures 40% CPU within 10 minutes
    And deployment "web" never has more than 1 replica

  @core @id:hpa-unready-pod
  Scenario: The load of an unready pod moves to the others, and is not counted twice
    Given a deployment "web" with 3 replicas requesting 1 CPU and 100Mi
    And 1 pod of deployment "web" becomes unready
    And deployment "web" has a total load of 2400m CPU
    When an HPA for deployment "web" with 3 to 9 replicas targeting 50% CPU
    Then deployment "web" has 4 ready pods
    And deployment "web" never has more than 5 replicas

  @core @id:hpa-missing-pod
  Scenario: A pod with no metrics counts as idle when the others ask for more
    Given a deployment "web" with 2 replicas requesting 1 CPU and 100Mi
    And container "app" of 1 pod of deployment "web" uses 900m CPU
    And container "app" of 1 pod of deployment "web" uses 900m CPU
    And the samples of that pod are missing
    And the metrics API lists 1 pod of deployment "web" within 10 minutes
    When an HPA for deployment "web" with 2 to 9 replicas targeting 50% CPU
    Then HPA "web" measures 90% CPU
    And the replicas of deployment "web" have been 2
    When the samples of that pod are sound
    Then deployment "web" has 4 replicas

  @requires:withheld-samples @id:hpa-bad-samples
  Scenario: Samples that are no numbers move nothing
    Given a deployment "web" with 2 replicas requesting 1 CPU and 100Mi
    And container "app" of deployment "web" uses 50Mi memory
    And the metrics of deployment "web" show container "app" using 50Mi memory
    And an HPA for deployment "web" with:
      """
      maxReplicas: 9
      metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]
      behavior:
        scaleUp: {policies: [{type: Pods, value: 9, periodSeconds: 60}]}
        scaleDown: {stabilizationWindowSeconds: 0}
      """
    When the samples of 1 pod of deployment "web" are NaN
    And the samples of 1 pod of deployment "web" are negative
    Then HPA "web" has condition ScalingActive False with reason FailedGetResourceMetric
    And the replicas of deployment "web" have been 2
