@bug:OCPBUGS-57041 @requires:platform-labels @requires:upstream-arguments
Feature: The autoscaler's first Deployment is complete

  A new ClusterAutoscaler started two autoscalers, one after the other. The operator made
  the Deployment before it knew the platform, and added that platform's arguments later.

  @catches:platform-read-late
  Scenario: AWS's arguments come with no second rollout
    # symptom: revision.* is "2"
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |
    When a ClusterAutoscaler with:
      """
      balanceSimilarNodeGroups: true
      """
    Then the autoscaler has the argument "--balancing-ignore-label=topology.ebs.csi.aws.com/zone"
    And Deployment "openshift-machine-api/cluster-autoscaler-default" matches for the next 1 minute:
      """
      metadata:
        annotations: {deployment.kubernetes.io/revision: "1"}
      """
