@profile:node-scaling @requires:consolidation
Feature: Some pods keep their node

  Each pod here runs on the node of "old", and there is room for it in "new".
  What a pod would lose by eviction, or what its owner says, decides.

  Background:
    Given node groups:
      | name | size | min | max | labels  |
      | old  | 1    | 0   | 1   | gen=old |

  @requires:protected-pods @requires:eviction-annotations @id:keep-bare-pod
  Scenario: A pod that nobody would replace, unless it says that it may go
    Given this object:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: solo}
      spec:
        containers: [{name: app, image: app}]
      """
    And node groups:
      | name | size | min | max |
      | new  | 1    | 1   | 1   |
    And the autoscaler is running with:
      | scale-down-unneeded-time | 3m |
    Then Pod "solo" exists for the next 10 minutes
    When Pod "solo" is patched with:
      """
      metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}}
      """
    Then node group "old" has size 0 within 15 minutes

  @requires:protected-pods
  Scenario Outline: A pod of a custom controller
    Given this object:
      """
      apiVersion: v1
      kind: Pod
      metadata:
        name: custom
        ownerReferences:
          - {apiVersion: example.com/v1, kind: Shard, name: s, uid: s, controller: true}
      spec:
        containers: [{name: app, image: app}]
      """
    And node groups:
      | name | size | min | max |
      | new  | 1    | 1   | 1   |
    And the autoscaler is running with:
      | skip-nodes-with-custom-controller-pods | <skip> |
      | scale-down-unneeded-time               | 3m     |
    When 10 minutes pass
    Then Pod "custom" <fate> for the next 1 minute

    @id:keep-custom-controller
    Examples: It keeps the node
      | skip | fate   |
      | true | exists |

    @id:evict-custom-controller
    Examples: Unless the rule is off
      | skip  | fate           |
      | false | does not exist |

  @requires:eviction-annotations @id:keep-not-safe-to-evict
  Scenario: A pod that says that it is not safe to evict
    Given a deployment "web" with 1 replica requesting 500m CPU and 1Gi
    And the pods of deployment "web" are patched with:
      """
      metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
      """
    And node groups:
      | name | size | min | max |
      | new  | 1    | 1   | 1   |
    And the autoscaler is running with:
      | scale-down-unneeded-time | 3m |
    Then deployment "web" has 1 running pod in node group "old" for the next 10 minutes
    When the pods of deployment "web" are patched with:
      """
      metadata: {annotations: null}
      """
    Then node group "old" has size 0 within 15 minutes

  @requires:eviction-annotations @id:keep-annotated-node
  Scenario: A node may also forbid its own removal
    Given the nodes of "old" are patched with:
      """
      metadata: {annotations: {cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"}}
      """
    And the autoscaler is running with:
      | scale-down-unneeded-time | 3m |
    Then node group "old" has size 1 for the next 10 minutes
    When the nodes of "old" are patched with:
      """
      metadata: {annotations: {cluster-autoscaler.kubernetes.io/scale-down-disabled: null}}
      """
    Then node group "old" has size 0 within 15 minutes

  @requires:protected-pods
  Scenario Outline: A pod with local storage
    Given a deployment "web" with 1 replica requesting 500m CPU and 1Gi, and this pod spec:
      """
      volumes: [{name: data, <volume>}]
      """
    And the pods of deployment "web" are patched with:
      """
      metadata:
        annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: <waived>}
      """
    And node groups:
      | name | size | min | max |
      | new  | 1    | 1   | 1   |
    And the autoscaler is running with:
      | skip-nodes-with-local-storage | <skip> |
      | scale-down-unneeded-time      | 3m     |
    When 10 minutes pass
    Then deployment "web" has 1 running pod in node group "<ends in>" for the next 1 minute

    @id:keep-empty-dir
    Examples: An emptyDir keeps the node
      | volume       | waived | skip | ends in |
      | emptyDir: {} | other  | true | old     |

    @id:keep-host-path
    Examples: So does a hostPath
      | volume                  | waived | skip | ends in |
      | hostPath: {path: /data} | other  | true | old     |

    @id:evict-memory-volume
    Examples: One in memory does not
      | volume                     | waived | skip | ends in |
      | emptyDir: {medium: Memory} | other  | true | new     |

    @id:evict-waived-volume @requires:eviction-annotations
    Examples: Nor one that the pod gives up
      | volume       | waived | skip | ends in |
      | emptyDir: {} | data   | true | new     |

    @id:evict-local-storage
    Examples: Nor any, if the rule is off
      | volume       | waived | skip  | ends in |
      | emptyDir: {} | other  | false | new     |

  @requires:protected-pods
  Rule: A system pod

    Background:
      Given a deployment "kube-system/dns" with 1 replica requesting 500m CPU and 1Gi
      And node groups:
        | name | size | min | max |
        | new  | 1    | 1   | 1   |

    @id:keep-system-pod
    Scenario: It keeps its node until it has a disruption budget
      Given the autoscaler is running with:
        | scale-down-unneeded-time | 3m |
      Then deployment "kube-system/dns" has 1 running pod in node group "old" for the next 10 minutes
      When this object:
        """
        apiVersion: policy/v1
        kind: PodDisruptionBudget
        metadata: {name: dns, namespace: kube-system}
        spec:
          maxUnavailable: 1
          selector: {matchLabels: {app: dns}}
        """
      Then node group "old" has size 0 within 15 minutes

    @id:evict-system-pod
    Scenario: It does not if the rule is off
      Given the autoscaler is running with:
        | skip-nodes-with-system-pods | false |
        | scale-down-unneeded-time    | 3m    |
      Then node group "old" has size 0 within 10 minutes

    @id:evict-old-system-pod
    Scenario: Nor once it is old
      Given the autoscaler is running with:
        | blocking-system-pod-distruption-timeout | 15m |
        | scale-down-unneeded-time                | 3m  |
      Then deployment "kube-system/dns" has 1 running pod in node group "old" for the next 10 minutes
      And node group "old" has size 0 within 15 minutes
