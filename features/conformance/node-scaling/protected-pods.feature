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
  Scenario Outline: A pod with local storage keeps its node while the rule is on
    Given a deployment "web" with 1 replica requesting 500m CPU and 1Gi, and this pod spec:
      """
      volumes: [{name: data, <volume>}]
      """
    And the pods of deployment "web" are patched with:
      """
      metadata:
        annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: other}
      """
    And node groups:
      | name | size | min | max |
      | new  | 1    | 1   | 1   |
    And the autoscaler is running with:
      | skip-nodes-with-local-storage | true |
      | scale-down-unneeded-time      | 3m   |
    Then deployment "web" has 1 running pod in node group "old" for the next 11 minutes
    When the autoscaler is running with:
      | skip-nodes-with-local-storage | false |
      | scale-down-unneeded-time      | 3m    |
    Then deployment "web" has 1 running pod in node group "new" within 15 minutes

    @id:keep-empty-dir
    Examples: An emptyDir
      | volume       |
      | emptyDir: {} |

    @id:keep-host-path
    Examples: A hostPath
      | volume                  |
      | hostPath: {path: /data} |

  @requires:protected-pods
  Scenario Outline: Not all local storage keeps a node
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
    Then deployment "web" has 1 running pod in node group "new" for the next 1 minute

    @id:evict-memory-volume
    Examples: A volume in memory does not
      | volume                     | waived | skip |
      | emptyDir: {medium: Memory} | other  | true |

    @id:evict-waived-volume @requires:eviction-annotations
    Examples: Nor one that the pod gives up
      | volume       | waived | skip |
      | emptyDir: {} | data   | true |

    @id:evict-local-storage
    Examples: Nor any, if the rule is off
      | volume       | waived | skip  |
      | emptyDir: {} | other  | false |

  @requires:protected-pods
  Rule: A pod of a custom controller

    Background:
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

    @id:keep-custom-controller
    Scenario: It keeps its node while the rule is on
      Given the autoscaler is running with:
        | skip-nodes-with-custom-controller-pods | true |
        | scale-down-unneeded-time               | 3m   |
      Then Pod "custom" exists for the next 11 minutes
      When the autoscaler is running with:
        | skip-nodes-with-custom-controller-pods | false |
        | scale-down-unneeded-time               | 3m    |
      Then Pod "custom" does not exist within 15 minutes

    @id:evict-custom-controller
    Scenario: It is evicted if the rule is off
      Given the autoscaler is running with:
        | skip-nodes-with-custom-controller-pods | false |
        | scale-down-unneeded-time               | 3m    |
      When 10 minutes pass
      Then Pod "custom" does not exist for the next 1 minute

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
      Then 1 pod of deployment "kube-system/dns" has been evicted within 24 minutes, but not before 14 minutes
      And node group "old" has size 0 within 2 minutes
