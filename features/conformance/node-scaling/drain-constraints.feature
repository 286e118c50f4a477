@profile:node-scaling @requires:consolidation
Feature: A pod is evicted only if the scheduler can place it elsewhere

  Background:
    Given node groups:
      | name | size | min | max | zone | labels   |
      | old  | 1    | 0   | 1   | e    | disk=ssd |

  @id:drain-<constraint>
  Scenario Outline: The node stays until a node comes that meets the pod's constraint
    Given a deployment "cache" with 1 replica requesting 100m CPU and 1Gi
    And a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      <spec>
      """
    And nodes outside any group:
      | name  | zone | cpu   |
      | unfit | w    | <cpu> |
    And the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then deployment "web" has 1 running pod in node group "old" for the next 3 minutes
    When nodes outside any group:
      | name | zone | labels   |
      | fit  | e    | disk=ssd |
    Then node group "old" has size 0 within 8 minutes
    And deployment "web" has 1 running pod

    Examples:
      | constraint    | cpu | spec                                                                                                                                                   |
      | node-affinity | 4   | affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: Exists}]}]}}} |
      | both-pods     | 1   | enableServiceLinks: false                                                                                                                              |

  @id:drain-host-port
  Scenario: Two pods with one host port are not moved to one node
    Given node groups:
      | name | size | min | max |
      | twin | 1    | 0   | 1   |
    And a deployment "web" with 2 replicas requesting 100m CPU and 1Gi, and this pod spec:
      """
      containers: [{name: app, ports: [{containerPort: 80, hostPort: 80}]}]
      """
    And nodes outside any group:
      | name  |
      | spare |
    When the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then the node groups have a total size of 1
    And the node groups have a total size of 1 for the next 7 minutes
    And at most 1 pod of deployment "web" has been evicted

  Rule: Pods spread over two zones

    Background:
      Given nodes outside any group:
        | name    | zone |
        | western | w    |

    @id:drain-spread-last-of-zone
    Scenario: The last node of a zone stays, since its zone counts until it has gone
      Given a deployment "web" with 2 replicas requesting 100m CPU and 1Gi, and this pod spec:
        """
        topologySpreadConstraints:
          - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
        """
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then no pod of deployment "web" has been evicted for the next 3 minutes
      When nodes outside any group:
        | name    | zone |
        | eastern | e    |
      Then node group "old" has size 0 within 8 minutes

    @id:drain-spread-honours-taints
    Scenario: It goes if the spread leaves out tainted nodes
      Given a deployment "web" with 2 replicas requesting 100m CPU and 1Gi, and this pod spec:
        """
        topologySpreadConstraints:
          - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, labelSelector: {matchLabels: {app: web}}}
        """
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then node group "old" has size 0
      And deployment "web" has 2 running pods
