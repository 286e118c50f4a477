Feature: On the scaled clock, a Job's back-off excuses only a wait

  Scenario: an eviction of a Job's pod
    Given node groups made of Machines:
      | name | size | min | max |
      | a    | 1    | 0   | 3   |
    And this object:
      """
      apiVersion: batch/v1
      kind: Job
      metadata: {name: crunch}
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}
      """
    And the autoscaler is running
    When MachineSet "a" is scaled to 0
    # ends here: seen: +.*evicted
    Then no pod of Job "crunch" has been evicted
