@bug:kubernetes-sigs/karpenter#2915
Feature: One burst of pods keeps within a pool's limit on nodes

  A burst of pods took a pool beyond its `limits.nodes`. One pass of the scheduler
  took each new node's CPU and memory off what was left, but not the node itself.

  Scenario: Nine pods that need a node each get five
    Given node pools:
      | name | size | min | max |
      | a    | 0    | 0   | 5   |
    And the autoscaler is running
    When a deployment "web" with 9 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 5 running pods
    And 5 machines of "a" have been launched
