Feature: Examples of the oracles, and of an API server that misbehaves

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |
      | b    | 1    | 1   | 3   |
    And the autoscaler is running with:
      | balance-similar-node-groups | true |
      | scale-down-unneeded-time    | 1m   |
      | scale-down-delay-after-add  | 1m   |

  Scenario: Groups grow and shrink
    When a deployment "web" with 7 replicas requesting 3 CPU and 1Gi
    Then every pod that fits a group gets a node within 10 minutes
    When deployment "web" is scaled to 1
    Then the sizes settle within 20 minutes, and hold for 15 minutes
    And every machine has a node
    And every empty node goes
    And no node is left tainted
    And no node has been bought in vain
    And no pod has been evicted with nowhere to go
    And no protected pod has been disturbed
    And no limit has been exceeded
    And node groups "a" and "b" have grown evenly

  Scenario: The API server misbehaves
    Given the API server refuses the next 2 writes of the autoscaler to nodes
    And the API server is away from the autoscaler for 2 minutes
    And the watches of the autoscaler on pods are delayed for 2 minutes
    And the API server answers the autoscaler again
    And the watches of the autoscaler expire
    And the autoscaler is killed after its next 2 writes
    When a deployment "web" with 4 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 4 running pods
    And at least 1 call of the autoscaler has been disrupted
