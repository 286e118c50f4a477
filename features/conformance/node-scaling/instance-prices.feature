@profile:node-scaling @requires:instance-prices
Feature: A pool of several instance types launches the cheapest that will do

  Background:
    Given instance types:
      | name  | cpu | memory | zone       | price |
      | snug  | 4   | 16Gi   | us-east-1a | 0.50  |
      | large | 8   | 32Gi   | us-east-1a | 0.25  |
      | large | 8   | 32Gi   | us-east-1b | 0.20  |
      | small | 2   | 8Gi    | us-east-1a | 0.10  |
    And node pools:
      | name | size | min | max | types              |
      | a    | 0    | 0   | 5   | snug, large, small |
    And the autoscaler is running

  @id:price-small-pod
  Scenario: A small pod gets the small type
    When a deployment "web" with 1 replica requesting 1 CPU and 1Gi
    Then deployment "web" has 1 running pod
    And the nodes cost 0.10 an hour

  @id:price-before-fit
  Scenario: A cheaper type is preferred to one that fits better
    When a deployment "web" with 1 replica requesting 4 CPU and 1Gi
    Then node group "a" has 1 node of type "large"
    And 1 machine of "a" has been launched

  @id:price-shared-node
  Scenario: Pods share one large node that costs less than their small ones would
    When a deployment "web" with 4 replicas requesting 1500m CPU and 1Gi
    Then deployment "web" has 4 running pods
    And the nodes cost 0.20 an hour

  @id:price-zone
  Scenario: The cheaper zone is used, unless the pod needs the other
    When a deployment "web" with 1 replica requesting 7 CPU and 1Gi
    Then deployment "web" has 1 running pod
    And the nodes cost 0.20 an hour
    When a deployment "db" with 1 replica requesting 7 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {topology.kubernetes.io/zone: us-east-1a}
      """
    Then deployment "db" has 1 running pod
    And the nodes cost 0.45 an hour
