@no-autoscaler
Feature: On the scaled clock, a timer that keeps the real time skips its scenario

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |

  Scenario: a Job's deadline
    When this object:
      """
      apiVersion: batch/v1
      kind: Job
      metadata: {name: crunch}
      spec:
        activeDeadlineSeconds: 60
        template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}
      """
    # ends here: a Job's deadline keeps the real time
    Then Job "crunch" has 0 running pods within 2 minutes

  Scenario: a Job's back-off
    When this object:
      """
      apiVersion: batch/v1
      kind: Job
      metadata: {name: crunch}
      spec:
        template: {spec: {restartPolicy: Never, containers: [{name: c, image: c, command: ["false"]}]}}
      """
    # ends here: its Job's back-off keeps the real time
    Then Job "crunch" has 3 failed pods within 1 minute
