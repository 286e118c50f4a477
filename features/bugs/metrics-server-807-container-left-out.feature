@bug:kubernetes-sigs/metrics-server#807
Feature: A pod's metrics have all of its running containers

  A pod was listed without a container that had just started, so its usage looked too
  low. That container had one sample, and a rate takes two.

  @catches:unmeasured-container-left-out
  Scenario: The pod is withheld until the new container has a rate
    # symptom: ^1 listed$
    Given node groups:
      | name | size | min | max | cpu |
      | a    | 1    | 1   | 1   | 16  |
    And a deployment "web" with 1 replica requesting 1 CPU and 100Mi, and this pod spec:
      """
      containers: [{name: proxy, image: proxy}]
      """
    And container "proxy" of deployment "web" uses 300m CPU
    And the metrics of deployment "web" show container "proxy" using 300m CPU
    When container "proxy" of deployment "web" restarts
    Then the metrics API lists 0 pods of deployment "web" without container "proxy" for the next 2 minutes
    And the metrics of deployment "web" show container "proxy" using 300m CPU
