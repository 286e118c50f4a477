@profile:node-scaling @requires:expanders
Feature: An expander chooses among the groups that could help

  Background:
    Given node groups:
      | name  | size | min | max | cpu | memory |
      | large | 1    | 1   | 4   | 16  | 128Gi  |
      | small | 1    | 1   | 4   | 4   | 16Gi   |
    And a deployment "filler" with 5 replicas requesting 4 CPU and 1Gi

  @id:expander-least-waste
  Scenario: least-waste takes the node that the pod fills best
    Given the autoscaler is running with:
      | expander | least-waste |
    When a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    Then deployment "web" has 1 running pod in node group "small"
    And the node groups have a total size of 3

  @id:expander-most-pods
  Scenario: most-pods takes the group that helps more pods
    Given a deployment "web" with 1 replica requesting 4 CPU and 16Gi
    And a deployment "build" with 1 replica requesting 5 CPU and 1Gi
    And the autoscaler is running with:
      | expander | most-pods |
    Then deployment "web" has 1 running pod in node group "large"
    And the node groups have a total size of 3

  @id:expander-least-nodes
  Scenario: least-nodes takes the group that needs fewer
    Given the autoscaler is running with:
      | expander | least-nodes |
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 2 running pods in node group "large"
    And the node groups have a total size of 3

  @id:expander-random
  Scenario: random takes one of them, and only one
    Given the autoscaler is running with:
      | expander | random |
    When a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    Then deployment "web" has 1 running pod
    And the node groups have a total size of 3

  Rule: The priority expander reads its ConfigMap

    Background:
      Given this object:
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: cluster-autoscaler-priority-expander, namespace: openshift-machine-api}
        data:
          priorities: '{10: ["small$"], 20: ["large$"]}'
        """
      And the autoscaler is running with:
        | expander | priority,least-waste |

    @id:expander-priority
    Scenario: The preferred group grows, though it wastes more
      When a deployment "web" with 1 replica requesting 3 CPU and 1Gi
      Then deployment "web" has 1 running pod in node group "large"
      And the node groups have a total size of 3

    @id:expander-priority-next
    Scenario: The next group grows once the preferred one is at its maximum
      When a deployment "web" with 13 replicas requesting 4 CPU and 1Gi
      Then the node groups have sizes:
        | name  | size |
        | large | 4    |
        | small | 2    |

    @id:expander-priority-tie
    Scenario: The next expander breaks a tie of priorities
      Given ConfigMap "openshift-machine-api/cluster-autoscaler-priority-expander" is patched with:
        """
        data:
          priorities: '{10: [".*"]}'
        """
      When a deployment "web" with 1 replica requesting 3 CPU and 1Gi
      Then deployment "web" has 1 running pod in node group "small"
      And the node groups have a total size of 3

    @id:expander-priority-malformed
    Scenario: A malformed ConfigMap does not stop growth
      Given ConfigMap "openshift-machine-api/cluster-autoscaler-priority-expander" is patched with:
        """
        data:
          priorities: '{20: ["large("]}'
        """
      When a deployment "web" with 1 replica requesting 3 CPU and 1Gi
      Then deployment "web" has 1 running pod in node group "small"
