@profile:node-scaling @requires:utilization-thresholds @requires:consolidation
Feature: A node that is well used stays, even if its pods would fit elsewhere

  Background:
    Given node groups:
      | name | size | min | max |
      | old  | 1    | 0   | 1   |

  @id:threshold-below
  Scenario: A node just below a threshold of 0.6 of 4 CPU and of 16Gi goes
    Given a deployment "web" with 1 replica requesting 2399m CPU and 9Gi
    And node groups:
      | name | size | min | max |
      | new  | 1    | 1   | 1   |
    And the autoscaler is running with:
      | scale-down-utilization-threshold | 0.6 |
      | scale-down-unneeded-time         | 3m  |
    When 10 minutes pass
    Then deployment "web" has 1 running pod in node group "new" for the next 1 minute

  Scenario Outline: A node above that threshold stays until the threshold is raised
    Given a deployment "web" with 1 replica requesting <cpu> CPU and <memory>
    And node groups:
      | name | size | min | max |
      | new  | 1    | 1   | 1   |
    And the autoscaler is running with:
      | scale-down-utilization-threshold | 0.6 |
      | scale-down-unneeded-time         | 3m  |
    Then deployment "web" has 1 running pod in node group "old" for the next 11 minutes
    When the autoscaler is running with:
      | scale-down-utilization-threshold | 0.7 |
      | scale-down-unneeded-time         | 3m  |
    Then deployment "web" has 1 running pod in node group "new" within 15 minutes

    @id:threshold-cpu
    Examples: Just above it in CPU
      | cpu   | memory |
      | 2401m | 1Gi    |

    @id:threshold-memory
    Examples: Above it in memory
      | cpu  | memory |
      | 100m | 10Gi   |

  Rule: A DaemonSet takes half of the node

    Background:
      Given the objects in "objects/agent.yaml"
      And DaemonSet "agent" matches:
        """
        status: {numberReady: 1}
        """

    @id:threshold-daemonsets-count
    Scenario: It keeps the node until the threshold is above its share
      Given the autoscaler is running with:
        | ignore-daemonsets-utilization    | false |
        | scale-down-utilization-threshold | 0.4   |
        | scale-down-unneeded-time         | 1m    |
      Then node group "old" has size 1 for the next 5 minutes
      When the autoscaler is running with:
        | ignore-daemonsets-utilization    | false |
        | scale-down-utilization-threshold | 0.6   |
        | scale-down-unneeded-time         | 1m    |
      Then node group "old" has size 0 within 15 minutes

    @id:threshold-daemonsets-ignored
    Scenario: It does not keep the node if it is ignored
      Given the autoscaler is running with:
        | ignore-daemonsets-utilization    | true |
        | scale-down-utilization-threshold | 0.4  |
        | scale-down-unneeded-time         | 1m   |
      When 4 minutes pass
      Then node group "old" has size 0 for the next 30 seconds
