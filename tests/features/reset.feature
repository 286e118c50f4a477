Feature: A scenario finds nothing of the one before

  Each scenario is run twice on one control plane. It first checks that what it
  is about to do has left no trace.

  Scenario: Objects, finalizers, namespaces and changes to what was there
    Then Node "control-plane" matches for the next 1 second:
      """
      metadata: {labels: {touched: null}}
      """
    And ConfigMap "scratch/held" does not exist for the next 1 second
    When these objects:
      """
      {apiVersion: v1, kind: Namespace, metadata: {name: scratch}}
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: held, namespace: scratch, finalizers: [example.com/forever]}
      """
    And Node "control-plane" is patched with:
      """
      metadata: {labels: {touched: "yes"}}
      """
    Then ConfigMap "scratch/held" exists

  Scenario: Events, and an HPA's recommendations
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 1   |
    And a deployment "web" with 1 replica requesting 500m CPU and 1Mi
    And an HPA for deployment "web" with 1 to 4 replicas targeting 50% CPU
    Then there is no "SuccessfulRescale" event for the next 1 minute
    When container "app" of deployment "web" uses 2 CPU
    Then there is a "SuccessfulRescale" event for HPA "web"

  Scenario: Pods that a controller would make in place of those that the reset deletes
    Then there is no "FailedScheduling" event for the next 1 second
    When a deployment "web" with 30 replicas requesting 500m CPU and 1Mi
    Then deployment "web" has 30 pending pods

  Scenario: What the scheduler repeats, minutes later, about a pod of an earlier scenario
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 1   |
    And a deployment "web" with 1 replica requesting 500m CPU and 1Mi
    When these objects:
      """
      apiVersion: v1
      kind: Event
      metadata: {name: repeated, namespace: default}
      involvedObject: {kind: Pod, namespace: default, name: web-abc-def, uid: long-gone}
      reason: Preempted
      reportingComponent: default-scheduler
      """
    Then there is no "Preempted" event for deployment "web" for the next 1 second
