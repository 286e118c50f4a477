@bug:kubernetes/autoscaler#7954 @requires:deletion-taints
Feature: The soft taint goes when its node is needed again

  A node that could no longer be removed kept the taint of a deletion candidate.
  With no candidate left, the autoscaler skipped the part of its loop that clears it.

  @catches:soft-taint-outlives-candidates
  Scenario: A higher minimum frees the last candidate
    # symptom: nodes with the taint .* 1$
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 1   | 3   |
    And a deployment "web" with 1 replica requesting 3 CPU and 1Gi
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1h |
    And node group "a" has 1 node with the taint "DeletionCandidateOfClusterAutoscaler"
    When the bounds of "a" are changed to 2 and 3
    Then node group "a" has 0 nodes with the taint "DeletionCandidateOfClusterAutoscaler"
    And no machine of "a" has been deleted
