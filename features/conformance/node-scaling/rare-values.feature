@profile:node-scaling
Feature: Rare but legal values are read as Kubernetes reads them

  @core @id:rare-terms-<operator>
  Scenario Outline: Any node affinity picks the group
    Given node groups:
      | name  | size | min | max | labels         |
      | wrong | 1    | 1   | 3   | gen=9, legacy= |
      | right | 1    | 1   | 3   | gen=10         |
    And the autoscaler is running
    When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [<terms>]}}}
      """
    Then deployment "web" has 3 running pods in node group "right"
    And the node groups have a total size of 4

    Examples:
      | operator | terms                                                              |
      | greater  | {matchExpressions: [{key: gen, operator: Gt, values: ["9"]}]}      |
      | absent   | {matchExpressions: [{key: legacy, operator: DoesNotExist}]}        |
      | not-in   | {matchExpressions: [{key: legacy, operator: NotIn, values: [""]}]} |
      | either   | {}, {matchExpressions: [{key: gen, operator: In, values: ["10"]}]} |

  @core @id:rare-growth-<value>
  Scenario Outline: Pods get as many nodes as they need
    Given node groups:
      | name | size | min | max | zone |
      | a    | 1    | 1   | 5   | e    |
    And the autoscaler is running
    When a deployment "web" with 3 replicas requesting <cpu> CPU and <memory>, and this pod spec:
      """
      <spec>
      """
    Then deployment "web" has 3 running pods
    And node group "a" never has more than <nodes> nodes

    Examples:
      | value          | cpu      | memory | nodes | spec                                                                                                                                                                                    |
      | no-requests    | 0        | 0      | 3     | containers: [{name: app, ports: [{containerPort: 53, hostPort: 53, protocol: UDP}]}]                                                                                                    |
      | host-network   | 100m     | 1Gi    | 3     | {hostNetwork: true, containers: [{name: app, ports: [{containerPort: 80}]}]}                                                                                                            |
      | whole-node     | 4        | 16Gi   | 3     | terminationGracePeriodSeconds: 0                                                                                                                                                        |
      | exponent       | 100m     | 8e9    | 2     | enableServiceLinks: false                                                                                                                                                               |
      | rounded-up     | 1333334u | 1Gi    | 2     | enableServiceLinks: false                                                                                                                                                               |
      | soft-spread    | 2        | 1Gi    | 2     | topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {}}]                                                    |
      | spread-keys    | 100m     | 1Gi    | 3     | topologySpreadConstraints: [{maxSkew: 1, minDomains: 3, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [app]}]               |
      | all-namespaces | 100m     | 1Gi    | 3     | affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}, namespaceSelector: {}}]}} |
      | own-company    | 3        | 1Gi    | 3     | affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}}]}}                       |
      | tolerates-all  | 3        | 1Gi    | 3     | tolerations: [{operator: Exists}]                                                                                                                                                       |

    # An older scheduler overlooks the host port of a sidecar (kubernetes/kubernetes#132037).
    @since-kubernetes:1.34
    Examples:
      | value        | cpu  | memory | nodes | spec                                                                                                     |
      | sidecar-port | 100m | 1Gi    | 3     | initContainers: [{name: s, image: s, restartPolicy: Always, ports: [{containerPort: 80, hostPort: 80}]}] |

  @core @id:rare-no-help-<value>
  Scenario Outline: No node helps the pod, and others are served
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 5   |
    And a deployment "odd" with 1 replica requesting <cpu> CPU and <memory>, and this pod spec:
      """
      <spec>
      """
    And the autoscaler is running
    Then node group "a" has size 1 for the next 3 minutes
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then node group "a" has size 2

    Examples:
      | value            | cpu | memory | spec                                                                                                                                                                   |
      | exabytes         | 1   | 7Ei    | enableServiceLinks: false                                                                                                                                              |
      | named-node       | 1   | 1Gi    | affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [gone]}]}]}}} |
      | empty-term       | 1   | 1Gi    | affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{}]}}}                                                                  |
      | unknown-topology | 1   | 1Gi    | topologySpreadConstraints: [{maxSkew: 1, topologyKey: example.com/rack, whenUnsatisfiable: DoNotSchedule}]                                                             |
      | unknown-resource | 1   | 1Gi    | containers: [{name: app, resources: {limits: {example.com/dongle: 1}}}]                                                                                                |
      | other-system     | 1   | 1Gi    | nodeSelector: {kubernetes.io/os: windows}                                                                                                                              |

  @requires:consolidation
  Rule: One pod runs on the node of "old", and there is room for it elsewhere

    Background:
      Given node groups:
        | name | size | min | max |
        | old  | 1    | 0   | 1   |
      And a deployment "web" with 1 replica requesting 1 CPU and 1Gi
      And nodes outside any group:
        | name  |
        | spare |

    @id:rare-budget-forbids-<value>
    Scenario Outline: A budget forbids its eviction
      Given this object:
        """
        {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {<spec>}}
        """
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then node group "old" has 0 nodes with the taint "ToBeDeletedByClusterAutoscaler" for the next 3 minutes
      And node group "old" has size 1
      When PodDisruptionBudget "web" is deleted
      Then node group "old" has size 0 within 8 minutes

      Examples:
        | value      | spec                                                                          |
        | percentage | minAvailable: 1%, selector: {matchLabels: {app: web}}                         |
        | all-pods   | maxUnavailable: 0%, selector: {}                                              |
        | expression | minAvailable: 1, selector: {matchExpressions: [{key: app, operator: Exists}]} |

    @id:rare-budget-permits-<value>
    Scenario Outline: A budget does not stand in its way
      Given this object:
        """
        {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: <namespace>}, spec: {<spec>}}
        """
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then node group "old" has size 0

      Examples:
        | value           | namespace   | spec                                                    |
        | percentage      | default     | maxUnavailable: 1%, selector: {matchLabels: {app: web}} |
        | no-selector     | default     | minAvailable: 1                                         |
        | other-namespace | kube-public | minAvailable: 1, selector: {matchLabels: {app: web}}    |

    @requires:eviction-annotations @id:rare-annotation-<value>
    Scenario Outline: An annotation with another value does not keep the node
      Given the <objects> are patched with:
        """
        metadata: {annotations: {cluster-autoscaler.kubernetes.io/<annotation>}}
        """
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then node group "old" has size 0

      Examples:
        | value      | objects                  | annotation                       |
        | node-false | nodes of "old"           | scale-down-disabled: "false"     |
        | pod-empty  | pods of deployment "web" | safe-to-evict: ""                |
        | no-volumes | pods of deployment "web" | safe-to-evict-local-volumes: "," |

    @id:rare-unready-pod
    Scenario: A pod that is not ready is evicted like any other
      Given the pods of deployment "web" become unready
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then 1 pod of deployment "web" has been evicted
      And node group "old" has size 0

    @id:rare-cordoned-node
    Scenario: A node that somebody has cordoned is drained like any other
      Given the nodes of "old" are patched with:
        """
        spec: {unschedulable: true}
        """
      And the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then node group "old" has size 0
      And deployment "web" has 1 running pod

  @requires:scale-up-delays
  Rule: A pod may ask for a delay of its own

    @id:rare-delay-<value>
    Scenario Outline: A delay that is shorter than the autoscaler's, or unreadable, is ignored
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 1   | 3   |
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
      And the pods of deployment "web" are patched with:
        """
        metadata: {annotations: {cluster-autoscaler.kubernetes.io/pod-scale-up-delay: <delay>}}
        """
      When the autoscaler is running with:
        | new-pod-scale-up-delay | 5m |
      Then node group "a" has size 2 within 6 minutes, but not before 4 minutes

      Examples:
        | value     | delay |
        | shorter   | 1s    |
        | negative  | -5m   |
        | malformed | soon  |
