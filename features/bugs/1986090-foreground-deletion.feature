@bug:1986090
Feature: A ClusterAutoscaler can be deleted in the foreground

  A ClusterAutoscaler that was deleted in the foreground kept getting a new Deployment.
  The garbage collector removed each, and the operator made the next.

  @catches:deletion-timestamp-ignored
  Scenario: Its Deployment goes, and stays away
    # symptom: ^it exists$
    Given a ClusterAutoscaler with:
      """
      {}
      """
    # Without it, the collector can win the race by luck.
    And ClusterAutoscaler "default" is patched with:
      """
      metadata: {finalizers: [example.com/hold]}
      """
    When ClusterAutoscaler "default" is deleted in the foreground
    Then Deployment "openshift-machine-api/cluster-autoscaler-default" does not exist
    And Deployment "openshift-machine-api/cluster-autoscaler-default" does not exist for the next 2 minutes
    And ClusterAutoscaler "default" matches:
      """
      metadata: {finalizers: [example.com/hold]}
      """
    When ClusterAutoscaler "default" is patched with:
      """
      metadata: {finalizers: null}
      """
    Then ClusterAutoscaler "default" does not exist
