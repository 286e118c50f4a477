@profile:node-scaling @requires:capacity-quotas
Feature: A CapacityQuota limits the nodes that it selects

  Background:
    Given the objects in "../../bugs/objects/capacity-quota-kind.yaml"

  @id:quota-<case>
  Scenario Outline: Its groups grow up to it, and another takes the rest
    Given node groups:
      | name   | size   | min    | max | cpu | labels      |
      | capped | <size> | <size> | 5   | 4   | tier=capped |
      | free   | 1      | 1      | 5   | 5   |             |
    And new nodes of "capped" take 3 minutes to join
    And this object:
      """
      apiVersion: autoscaling.x-k8s.io/v1beta1
      kind: CapacityQuota
      metadata: {name: capped}
      spec: {selector: <selector>, limits: {resources: {<limit>}}}
      """
    And the autoscaler is running with:
      | capacity-quotas-enabled | true        |
      | expander                | least-waste |
    When a deployment "web" with 5 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 5 running pods
    And node group "capped" has size 2

    Examples:
      | case      | size | selector                                            | limit        |
      | nodes     | 1    | {matchLabels: {tier: capped}}                       | nodes: 2     |
      | memory    | 1    | {matchExpressions: [{key: tier, operator: Exists}]} | memory: 47Gi |
      | full      | 2    | {matchLabels: {tier: capped}}                       | cpu: 1       |
      | from-zero | 0    | {matchLabels: {tier: capped}}                       | cpu: 11      |

  @id:quota-raised
  Scenario: The stricter of two quotas holds, until it is deleted
    Given node groups:
      | name | size | min | max | labels      |
      | a    | 1    | 1   | 5   | tier=capped |
    And these objects:
      """
      {apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityQuota, metadata: {name: all}, spec: {selector: {}, limits: {resources: {cpu: 13}}}}
      ---
      {apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityQuota, metadata: {name: none}, spec: {selector: {matchLabels: {tier: capped}}, limits: {resources: {nodes: 0}}}}
      """
    And a deployment "web" with 5 replicas requesting 3 CPU and 1Gi
    When the autoscaler is running with:
      | capacity-quotas-enabled | true |
    Then node group "a" has size 1 for the next 3 minutes
    When CapacityQuota "none" is deleted
    Then deployment "web" has 3 running pods
    And node group "a" never has more than 3 nodes
