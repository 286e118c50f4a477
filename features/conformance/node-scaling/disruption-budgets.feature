@profile:node-scaling @requires:disruption-budgets
Feature: A pool's budgets limit how many of its nodes go at once

  Background:
    Given node pools:
      | name | size | min | max |
      | a    | 4    | 0   | 4   |

  @id:pool-budget-closed
  Scenario: A budget of none keeps every empty node, until it is opened
    Given NodePool "a" is patched with:
      """
      spec: {disruption: {budgets: [{nodes: "0"}]}}
      """
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then node group "a" has size 4 for the next 3 minutes
    When NodePool "a" is patched with:
      """
      spec: {disruption: {budgets: [{nodes: "4"}]}}
      """
    Then node group "a" has size 0

  @id:pool-budget-<budget>
  Scenario Outline: Nodes whose drain is slow use the budget up
    Given NodePool "a" is patched with:
      """
      spec: {disruption: {budgets: [<budgets>]}}
      """
    And this object:
      """
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec:
            terminationGracePeriodSeconds: 600
            containers: [{name: agent, image: agent, lifecycle: {preStop: {sleep: {seconds: 600}}}}]
      """
    When the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then node group "a" has size <size>
    And node group "a" has size <size> for the next 1 minute

    Examples:
      | budget     | budgets                                                          | size |
      | number     | {nodes: "1"}                                                     | 3    |
      | percentage | {nodes: 30%}                                                     | 2    |
      | strictest  | {nodes: "3"}, {nodes: "1"}, {nodes: 50%}                         | 3    |
      | reason     | {nodes: "0", reasons: [Drifted]}, {nodes: "3", reasons: [Empty]} | 1    |
