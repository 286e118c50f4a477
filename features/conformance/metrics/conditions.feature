@profile:resource-metrics
Feature: An HPA says why it does what it does

  The reasons that come with a behavior or a custom resource are in the
  features about those.

  Background:
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 64  |
    And a deployment "web" with 2 replicas requesting 1 CPU and 100Mi

  @core @id:hpa-at-rest
  Scenario: At its target it is ready, active and within its range
    Given container "app" of deployment "web" uses 500m CPU
    When an HPA for deployment "web" with 1 to 5 replicas targeting 50% CPU
    Then HPA "web" matches:
      """
      status:
        desiredReplicas: 2
        currentMetrics: [{resource: {current: {averageUtilization: 50}}}]
        conditions:
          - {type: AbleToScale, status: "True", reason: ReadyForNewScale}
          - {type: ScalingActive, status: "True", reason: ValidMetricFound}
          - {type: ScalingLimited, status: "False", reason: DesiredWithinRange}
      """

  @core @id:hpa-too-many
  Scenario: It stops at its maximum
    Given container "app" of deployment "web" uses 2 CPU
    When an HPA for deployment "web" with 1 to 3 replicas targeting 50% CPU
    Then HPA "web" has condition ScalingLimited True with reason TooManyReplicas
    And the replicas of deployment "web" have been 2, 3

  @core @id:hpa-too-few
  Scenario: It stops at its minimum
    When an HPA for deployment "web" with 2 to 5 replicas targeting 50% CPU
    Then HPA "web" has condition ScalingLimited True with reason TooFewReplicas within 10 minutes
    And deployment "web" never has fewer than 2 replicas

  @core @id:hpa-target-lost
  Scenario: It leaves a target at zero alone, measures one that is back, and misses one that is gone
    Given deployment "web" is scaled to 0
    When an HPA for deployment "web" with 1 to 5 replicas targeting 50% CPU
    Then HPA "web" has condition ScalingActive False with reason ScalingDisabled
    And HPA "web" has had condition AbleToScale True with reason SucceededGetScale
    When container "app" of deployment "web" uses 400m CPU
    And deployment "web" is scaled to 1
    Then HPA "web" measures 40% CPU
    When deployment "web" is deleted
    Then HPA "web" has had condition AbleToScale False with reason FailedGetScale

  @core @id:hpa-ambiguous
  Scenario: Two HPAs on the same pods both stand still, until one is gone
    Given an HPA for deployment "web" with 2 to 5 replicas targeting 50% CPU
    And this object:
      """
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: rival}
      spec:
        scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
        minReplicas: 2
        maxReplicas: 5
      """
    When container "app" of deployment "web" uses 2 CPU
    Then HPA "web" has condition ScalingActive False with reason AmbiguousSelector
    And the metrics of deployment "web" show container "app" using 2 CPU
    And the replicas of deployment "web" have been 2
    When HorizontalPodAutoscaler "rival" is deleted
    Then deployment "web" has 5 replicas

  @core @id:hpa-no-request
  Scenario: A utilisation needs a request
    Given a deployment "bare" with 1 replica requesting 1 CPU and 100Mi, and this pod spec:
      """
      containers: [{name: proxy, image: proxy}]
      """
    When an HPA for deployment "bare" with 1 to 5 replicas targeting 50% CPU
    Then there is a "FailedGetResourceMetric" event for HPA "bare" containing "missing request for cpu"
    And HPA "bare" has condition ScalingActive False with reason FailedGetResourceMetric

  @core @id:hpa-no-container
  Scenario: A container that the pods lack has no metric
    Given the metrics API lists 2 pods of deployment "web"
    When an HPA for deployment "web" with:
      """
      maxReplicas: 5
      metrics:
        - type: ContainerResource
          containerResource: {container: other, name: cpu, target: {type: AverageValue, averageValue: 1}}
      """
    Then HPA "web" has condition ScalingActive False with reason FailedGetContainerResourceMetric
