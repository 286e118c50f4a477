@bug:1854907 @requires:protected-pods @requires:consolidation
Feature: A setting that is false reaches the autoscaler

  A ClusterAutoscaler said not to skip nodes with local storage, and they were skipped
  all the same. The operator made no argument of a false value, so the default applied.

  Background:
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 0   | 1   |
    And a deployment "cache" with 1 replica requesting 500m CPU and 1Gi, and this pod spec:
      """
      volumes: [{name: scratch, emptyDir: {}}]
      """
    And machine sets on AWS:
      | name | size | min | max |
      | b    | 1    | 1   | 1   |
    And a ClusterAutoscaler with:
      """
      skipNodesWithLocalStorage: false
      scaleDown: {enabled: true, unneededTime: 2m}
      """

  @catches:false-settings-dropped
  Scenario: The node of a pod with local storage is drained
    # symptom: ^none$
    Then 1 pod of deployment "cache" has been evicted
    And deployment "cache" has 1 running pod in node group "b"
    And node group "a" has size 0 within 10 minutes

  @catches:false-settings-dropped @requires:upstream-arguments
  Scenario: The argument is there
    # symptom: ^its arguments are
    Then the autoscaler has the argument "--skip-nodes-with-local-storage=false"
