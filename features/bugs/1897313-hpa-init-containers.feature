@bug:1897313 @founding
Feature: The HPA works for pods with init containers

  An HPA never scaled a deployment whose pods have an init container. A finished
  one has a memory series and no CPU series. The metrics adapter listed it with
  no cpu value, so the HPA dropped every such pod.

  Background:
    Given node groups:
      | name   | size | min | max | cpu |
      | worker | 1    | 1   | 1   | 16  |
    And a deployment "gerbil" with 1 replica requesting 2 CPU and 64Mi, and this pod spec:
      """
      initContainers:
        - name: gerbil-init
          image: gerbil-init
      """

  @catches:init-container-without-cpu @profile:resource-metrics @core @id:hpa-init-container
  Scenario: The HPA scales the deployment up and down with its load
    # symptom: ^replicas 1$
    Given deployment "gerbil" has a total load of 3 CPU
    When an HPA for deployment "gerbil" with 1 to 5 replicas targeting 50% CPU
    Then deployment "gerbil" has 3 replicas
    When deployment "gerbil" has a total load of 500m CPU
    Then deployment "gerbil" has 1 replica within 15 minutes

  @catches:init-container-without-cpu
  Scenario: The HPA finds a valid metric
    # symptom: ScalingActive False FailedGetResourceMetric
    Given container "app" of deployment "gerbil" uses 992m CPU
    When an HPA for deployment "gerbil" with 1 to 5 replicas targeting 50% CPU
    Then HPA "gerbil" has condition ScalingActive True with reason ValidMetricFound
    And HPA "gerbil" has condition AbleToScale True with reason ReadyForNewScale
    And HPA "gerbil" has condition ScalingLimited False with reason DesiredWithinRange

  @catches:init-container-without-cpu @requires:finished-init-containers
  Scenario: The metrics list the finished init container with zeros
    # symptom: listed with no cpu value
    When container "app" of deployment "gerbil" uses 992m CPU
    And container "app" of deployment "gerbil" uses 1328Ki memory
    Then the metrics of deployment "gerbil" show container "app" using 992m CPU
    And the metrics of deployment "gerbil" show container "app" using 1328Ki memory
    And the metrics of deployment "gerbil" show container "gerbil-init" using 0 CPU
    And the metrics of deployment "gerbil" show container "gerbil-init" using 0 memory
