@profile:node-scaling
Feature: The cluster stays within its limits

  The control-plane node counts too: it is one node, with less than one core and
  less than 1Gi. Each other node has 4 cores and 16Gi.

  @requires:resource-limits
  Scenario Outline: Growth stops before a limit is passed
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 8   |
    And the autoscaler is running with:
      | <setting> | <value> |
    When a deployment "web" with 6 replicas requesting 3 CPU and 1Gi
    Then node group "a" has <size> ready nodes
    And node group "a" has size <size> for the next 3 minutes

    @id:limit-cores-short
    Examples: Not quite the cores of a third node
      | setting     | value | size |
      | cores-total | 0:12  | 2    |

    @id:limit-cores-enough
    Examples: Just the cores of a third node
      | setting     | value | size |
      | cores-total | 0:13  | 3    |

    @id:limit-memory-short
    Examples: Not quite the memory of a third node
      | setting      | value | size |
      | memory-total | 0:48  | 2    |

    @id:limit-memory-enough
    Examples: Just the memory of a third node
      | setting      | value | size |
      | memory-total | 0:49  | 3    |

  @requires:resource-limits
  Scenario Outline: Shrinking stops at a limit
    Given node groups:
      | name | size | min | max |
      | a    | 4    | 0   | 4   |
    And the autoscaler is running with:
      | <setting>                | <value> |
      | scale-down-unneeded-time | 3m      |
    Then node group "a" has size 2 within 10 minutes
    And node group "a" has size 2 for the next 5 minutes

    @id:limit-cores-min
    Examples: The fewest cores
      | setting     | value |
      | cores-total | 8:100 |

    @id:limit-memory-min
    Examples: The least memory
      | setting      | value  |
      | memory-total | 32:100 |

  @requires:resource-limits @timer:aws-refresh @id:limit-nodes
  Scenario: The most nodes hold across groups, while growing and shrinking
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 2   |
      | b    | 1    | 1   | 3   |
    And the autoscaler is running with:
      | max-nodes-total          | 5  |
      | scale-down-unneeded-time | 3m |
    When a deployment "web" with 8 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 4 running pods
    And the node groups have a total size of 4 for the next 3 minutes
    When deployment "web" is scaled to 0
    Then the node groups have a total size of 2 within 20 minutes

  @requires:resource-limits @requires:upstream-events @id:limit-nodes-per-scale-up
  Scenario: A large scale-up comes in parts
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 8   |
    And the autoscaler is running with:
      | max-nodes-per-scaleup | 3 |
    When a deployment "web" with 6 replicas requesting 3 CPU and 1Gi
    Then node group "a" has size 6
    And there is a "ScaledUpGroup" event containing "size set to 4 instead of 1"

  @requires:enforce-minimum @id:minimum-not-enforced
  Scenario: A group below its minimum is left there
    Given node groups:
      | name | size | min | max |
      | a    | 0    | 1   | 3   |
    And the autoscaler is running with:
      | enforce-node-group-min-size | false |
    Then node group "a" has size 0 for the next 5 minutes
    When the autoscaler is running with:
      | enforce-node-group-min-size | true |
    Then node group "a" has size 1

  @requires:enforce-minimum @id:minimum-enforced
  Scenario: Or it is grown to its minimum, if that is asked for
    Given node groups:
      | name | size | min | max |
      | a    | 0    | 1   | 3   |
    And the autoscaler is running with:
      | enforce-node-group-min-size | true |
    Then node group "a" has 1 ready node
    And node group "a" has size 1
