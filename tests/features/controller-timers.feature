Feature: The controller-manager keeps its real timers on the stepped clock

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 0   | 2   |

  Scenario: A pod is available after its minReadySeconds
    When this object:
      """
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        minReadySeconds: 400
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{name: app, image: app}]}
      """
    Then Deployment "web" matches within 402 seconds, but not before 398 seconds:
      """
      status: {availableReplicas: 1}
      """

  Scenario: A rollout runs into its progress deadline
    When a deployment "web" with 1 replica requesting 64 CPU and 1Gi
    Then Deployment "web" matches within 603 seconds, but not before 598 seconds:
      """
      status: {conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}
      """

  Scenario: A Job runs into its deadline, which counts from a timestamp
    Given 1 hour passes
    When this object:
      """
      apiVersion: batch/v1
      kind: Job
      metadata: {name: batch}
      spec:
        activeDeadlineSeconds: 900
        template:
          spec: {restartPolicy: Never, containers: [{name: app, image: app}]}
      """
    Then Job "batch" matches within 905 seconds, but not before 898 seconds:
      """
      status: {conditions: [{type: Failed, reason: DeadlineExceeded}]}
      """

  Scenario: A DaemonSet has its pods as soon as the step is over
    When this object:
      """
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec: {containers: [{name: app, image: app}]}
      """
    Then DaemonSet "agent" matches for the next 1 minute:
      """
      status: {numberReady: 2}
      """

  Scenario: A namespace goes after the controller's pause of 5 seconds
    Given this object:
      """
      apiVersion: v1
      kind: Namespace
      metadata: {name: brief}
      """
    When Namespace "brief" is deleted
    Then Namespace "brief" does not exist within 7 seconds, but not before 4 seconds
