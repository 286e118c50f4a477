Feature: A pod that is left waiting fails its oracle, on either clock

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 6   |
    And a deployment "web" with 1 replica requesting 3500m CPU and 1Gi

  Scenario: a pod that the scheduler has tried before
    Given a deployment "db" with 1 replica requesting 1 CPU and 1Gi
    And the autoscaler is running with:
      | new-pod-scale-up-delay | 1h |
    # ends here: pod db-\S+ still waited
    Then every pod that fits a group gets a node within 1 minute

  Scenario: beside a daemon's pod that an old node has no room for
    Given this object:
      """
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec: {containers: [{name: agent, image: agent, resources: {requests: {cpu: 600m}}}]}
      """
    And a deployment "db" with 1 replica requesting 1 CPU and 1Gi
    And the autoscaler is running with:
      | new-pod-scale-up-delay | 1h |
    # ends here: pod db-\S+ still waited
    Then every pod that fits a group gets a node within 1 minute

  Scenario: a pod that fits only the instance type to which its set has been patched
    Given MachineSet "a" is patched with:
      """
      spec: {template: {spec: {providerSpec: {value: {instanceType: m5.4xlarge}}}}}
      """
    And a deployment "db" with 1 replica requesting 10 CPU and 1Gi
    And the autoscaler is running with:
      | new-pod-scale-up-delay | 1h |
    # ends here: pod db-\S+ still waited
    Then every pod that fits a group gets a node within 1 minute
