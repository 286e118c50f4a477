@profile:node-scaling @requires:do-not-disrupt
Feature: The annotation karpenter.sh/do-not-disrupt keeps a node

  Background:
    Given node pools:
      | name | size | min | max |
      | old  | 1    | 0   | 2   |

  @id:do-not-disrupt-node
  Scenario: An empty node that has it stays until it is removed
    Given the nodes of "old" are patched with:
      """
      metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}}
      """
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then node group "old" has size 1 for the next 3 minutes
    When the nodes of "old" are patched with:
      """
      metadata: {annotations: {karpenter.sh/do-not-disrupt: null}}
      """
    Then node group "old" has size 0 within 7 minutes

  Rule: A pod has it

    Background:
      Given a deployment "web" with 1 replica requesting 1 CPU and 1Gi
      And the pods of deployment "web" are patched with:
        """
        metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}}
        """

    @requires:consolidation @id:do-not-disrupt-consolidation
    Scenario: It is not moved to a node that has room
      Given node pools:
        | name | size | min | max |
        | new  | 1    | 1   | 1   |
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then no pod of deployment "web" has been evicted for the next 3 minutes
      When the pods of deployment "web" are patched with:
        """
        metadata: {annotations: {karpenter.sh/do-not-disrupt: null}}
        """
      Then deployment "web" has 1 running pod in node group "new" within 7 minutes

    @requires:drift @id:do-not-disrupt-drift
    Scenario: Its node is not replaced when the pool changes
      Given the autoscaler is running
      When NodePool "old" is patched with:
        """
        spec: {template: {metadata: {labels: {image: v2}}}}
        """
      Then no machine of "old" has been launched for the next 2 minutes
      When the pods of deployment "web" are patched with:
        """
        metadata: {annotations: {karpenter.sh/do-not-disrupt: null}}
        """
      Then 1 machine of "old" has been deleted
