@profile:node-scaling @requires:balancing
Feature: Similar groups share a scale-up

  Where the groups are not similar, "a" has less memory, so least-waste gives
  it every node.

  @id:balance-smallest-first
  Scenario: The smaller group catches up first
    Given node groups:
      | name | size | min | max | zone       |
      | a    | 3    | 1   | 8   | us-east-1a |
      | b    | 1    | 1   | 8   | us-east-1a |
    And the autoscaler is running with:
      | balance-similar-node-groups | true |
    When a deployment "web" with 8 replicas requesting 3 CPU and 1Gi
    Then the node groups have sizes:
      | name | size |
      | a    | 4    |
      | b    | 4    |

  @id:balance-maximum
  Scenario: A group's maximum leaves the rest to the others
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 8   |
      | b    | 1    | 1   | 2   |
      | c    | 1    | 1   | 8   |
    And the autoscaler is running with:
      | balance-similar-node-groups | true |
    When a deployment "web" with 8 replicas requesting 3 CPU and 1Gi
    Then the node groups have sizes:
      | name | size |
      | a    | 3    |
      | b    | 2    |
      | c    | 3    |

  @id:balance-only-where-pods-fit
  Scenario: A similar group that the pods cannot use gets nothing
    Given node groups:
      | name | size | min | max | taints               |
      | a    | 1    | 1   | 8   |                      |
      | b    | 1    | 1   | 8   | team=data:NoSchedule |
    And the autoscaler is running with:
      | balance-similar-node-groups | true |
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
    Then the node groups have sizes:
      | name | size |
      | a    | 3    |
      | b    | 1    |

  Scenario Outline: What makes groups similar
    Given node groups:
      | name | size | min | max | memory     | labels      |
      | a    | 1    | 1   | 8   | <a memory> | team=x, n=1 |
      | b    | 1    | 1   | 8   | 10000Mi    | <b labels>  |
    And the autoscaler is running with:
      | expander                    | least-waste |
      | balance-similar-node-groups | true        |
      | <setting>                   | <value>     |
    When a deployment "web" with 6 replicas requesting 3 CPU and 1Gi
    Then the node groups have sizes:
      | name | size |
      | a    | <a>  |
      | b    | <b>  |

    @id:balance-memory-within
    Examples: Memory within the ratio
      | a memory | b labels    | setting                 | value | a | b |
      | 9801Mi   | team=x, n=1 | memory-difference-ratio | 0.02  | 3 | 3 |

    @id:balance-memory-beyond
    Examples: Memory beyond the ratio
      | a memory | b labels    | setting                 | value | a | b |
      | 9799Mi   | team=x, n=1 | memory-difference-ratio | 0.02  | 5 | 1 |

    @id:balance-allocatable-within
    Examples: Allocatable memory within its ratio
      | a memory | b labels    | setting                          | value | a | b |
      | 9901Mi   | team=x, n=1 | max-allocatable-difference-ratio | 0.01  | 3 | 3 |

    @id:balance-allocatable-beyond
    Examples: Allocatable memory beyond its ratio
      | a memory | b labels    | setting                          | value | a | b |
      | 9899Mi   | team=x, n=1 | max-allocatable-difference-ratio | 0.01  | 5 | 1 |

    @id:balance-free-within
    Examples: Free memory within its ratio
      | a memory | b labels    | setting                   | value | a | b |
      | 9901Mi   | team=x, n=1 | max-free-difference-ratio | 0.01  | 3 | 3 |

    @id:balance-free-beyond
    Examples: Free memory beyond its ratio
      | a memory | b labels    | setting                   | value | a | b |
      | 9899Mi   | team=x, n=1 | max-free-difference-ratio | 0.01  | 5 | 1 |

    @id:balance-ignored-label
    Examples: The label that differs is ignored
      | a memory | b labels    | setting                | value | a | b |
      | 9899Mi   | team=x, n=2 | balancing-ignore-label | n     | 3 | 3 |

    @id:balance-other-label
    Examples: Another label is ignored
      | a memory | b labels    | setting                | value | a | b |
      | 9899Mi   | team=x, n=2 | balancing-ignore-label | team  | 5 | 1 |

    @id:balance-by-label
    Examples: One label alone decides
      | a memory | b labels    | setting         | value | a | b |
      | 5000Mi   | team=x, n=2 | balancing-label | team  | 3 | 3 |

    @id:balance-by-other-label
    Examples: And that label differs
      | a memory | b labels    | setting         | value | a | b |
      | 9901Mi   | team=x, n=2 | balancing-label | n     | 5 | 1 |

  @id:balance-off
  Scenario: With balancing off, one group takes all
    Given node groups:
      | name | size | min | max | memory  |
      | a    | 1    | 1   | 8   | 9990Mi  |
      | b    | 1    | 1   | 8   | 10000Mi |
    And the autoscaler is running with:
      | expander                    | least-waste |
      | balance-similar-node-groups | false       |
    When a deployment "web" with 6 replicas requesting 3 CPU and 1Gi
    Then the node groups have sizes:
      | name | size |
      | a    | 5    |
      | b    | 1    |
