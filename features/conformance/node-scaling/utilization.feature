@profile:node-scaling @requires:utilization-thresholds @requires:consolidation
Feature: A node that is well used stays, even if its pods would fit elsewhere

  Background:
    Given node groups:
      | name | size | min | max |
      | old  | 1    | 0   | 1   |

  Scenario Outline: The threshold is 0.6 of 4 CPU and of 16Gi
    Given a deployment "web" with 1 replica requesting <cpu> CPU and <memory>
    And node groups:
      | name | size | min | max |
      | new  | 1    | 1   | 1   |
    And the autoscaler is running with:
      | scale-down-utilization-threshold | 0.6 |
      | scale-down-unneeded-time         | 3m  |
    When 10 minutes pass
    Then deployment "web" has 1 running pod in node group "<ends in>" for the next 1 minute

    @id:threshold-below
    Examples: Just below it
      | cpu   | memory | ends in |
      | 2399m | 9Gi    | new     |

    @id:threshold-cpu
    Examples: Just above it in CPU
      | cpu   | memory | ends in |
      | 2401m | 1Gi    | old     |

    @id:threshold-memory
    Examples: Above it in memory
      | cpu  | memory | ends in |
      | 100m | 10Gi   | old     |

  Scenario Outline: A DaemonSet takes half of the node
    Given the objects in "objects/agent.yaml"
    And DaemonSet "agent" matches:
      """
      status: {numberReady: 1}
      """
    And the autoscaler is running with:
      | ignore-daemonsets-utilization    | <ignored> |
      | scale-down-utilization-threshold | 0.4       |
      | scale-down-unneeded-time         | 1m        |
    When 4 minutes pass
    Then node group "old" has size <size> for the next 30 seconds

    @id:threshold-daemonsets-count
    Examples: It counts
      | ignored | size |
      | false   | 1    |

    @id:threshold-daemonsets-ignored
    Examples: It is ignored
      | ignored | size |
      | true    | 0    |
