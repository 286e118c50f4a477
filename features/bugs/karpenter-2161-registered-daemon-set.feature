@bug:kubernetes-sigs/karpenter#2161 @requires:instance-prices
Feature: A DaemonSet that selects registered nodes counts towards a node's size

  A new node was too small for the pod of a DaemonSet that selects the label
  karpenter.sh/registered. A node gets that label only when it has joined, so the
  DaemonSet was left out when the node's type was chosen.

  Scenario: The type is chosen that holds both pods
    Given instance types:
      | name  | cpu | price |
      | small | 2   | 0.10  |
      | large | 4   | 0.20  |
    And node pools:
      | name | size | min | max | types        |
      | a    | 0    | 0   | 3   | small, large |
    And this object:
      """
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec:
            nodeSelector: {karpenter.sh/registered: "true"}
            containers: [{name: agent, image: agent, resources: {requests: {cpu: 2}}}]
      """
    And the autoscaler is running
    When a deployment "web" with 1 replica requesting 1 CPU and 1Gi
    Then node group "a" has 1 node of type "large" within 2 minutes
    And deployment "web" has 1 running pod
    And DaemonSet "agent" has 1 running pod
    And 1 machine of "a" has been launched
