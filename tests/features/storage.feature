@no-autoscaler
Feature: Claims are provisioned and bound, and devices are allocated

  Background:
    Given node groups:
      | name | size | min | max | zone | volumes |
      | east | 1    | 0   | 3   | e    | 2       |
      | west | 1    | 0   | 3   | w    | 2       |

  Scenario: A claim of the default class waits for its pod, lies in its zone, and keeps it there
    Given this object:
      """
      {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: files}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}}
      """
    And PersistentVolumeClaim "files" matches for the next 1 minute:
      """
      status: {phase: Pending}
      """
    And the nodes of "east" become unready
    When a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]
      """
    Then deployment "web" has 1 running pod in node group "west"
    When the nodes of "east" become ready
    And MachineSet "west" is scaled to 0
    Then deployment "web" has 1 pending pod for the next 2 minutes

  Scenario: A claim that binds at once lies where its class allows
    When these objects:
      """
      apiVersion: storage.k8s.io/v1
      kind: StorageClass
      metadata: {name: fast}
      provisioner: disk.example.com
      allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [w]}]}]
      ---
      {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: files}, spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}}
      """
    Then PersistentVolumeClaim "files" matches:
      """
      status: {phase: Bound}
      """
    When a deployment "web" with 2 replicas requesting 1 CPU and 1Gi, and this pod spec:
      """
      volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]
      """
    Then deployment "web" has 2 running pods in node group "west"

  Scenario Outline: A node attaches no more volumes than its limit, also of a driver that comes later
    When these objects:
      """
      {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: <provisioner>, volumeBindingMode: WaitForFirstConsumer}
      ---
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 5
        podManagementPolicy: Parallel
        selector: {matchLabels: {app: db}}
        template: {metadata: {labels: {app: db}}, spec: {containers: [{name: c, image: c}]}}
        volumeClaimTemplates:
          - metadata: {name: data}
            spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      """
    Then StatefulSet "db" has 4 running pods
    And StatefulSet "db" has 1 pending pod

    Examples:
      | provisioner           |
      | disk.example.com      |
      | kubernetes.io/aws-ebs |

  Scenario: An ephemeral volume goes with its pod
    Given a deployment "web" with 4 replicas requesting 100m CPU and 1Gi, and this pod spec:
      """
      volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]
      """
    And deployment "web" has 4 running pods
    When deployment "web" is scaled to 0
    And deployment "web" is scaled to 5
    Then deployment "web" has 4 running pods

  Scenario Outline: A claim that is bound by hand, or pasted with its volume, stays bound
    Given these objects:
      """
      apiVersion: v1
      kind: PersistentVolume
      metadata: {name: disk}
      spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: disk.example.com, volumeHandle: v}, <reference>}
      ---
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: files, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: disk}
      """
    When a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]
      """
    Then deployment "web" has 1 running pod for the next 1 minute

    Examples:
      | reference                                                 |
      | storageClassName: gp3                                     |
      | claimRef: {namespace: default, name: files}               |
      | claimRef: {namespace: default, name: files, uid: another} |

  @since-kubernetes:1.34
  Scenario: Pods get the devices of their node, which a new node publishes late
    Given node groups:
      | name | size | min | max | devices           |
      | gpu  | 1    | 0   | 3   | gpu.example.com=2 |
    And new nodes of "gpu" offer their devices 10 minutes after they are ready
    And this object:
      """
      apiVersion: resource.k8s.io/v1
      kind: ResourceClaimTemplate
      metadata: {name: one}
      spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]}}}
      """
    When a deployment "train" with 3 replicas requesting 100m CPU and 1Gi, and this pod spec:
      """
      resourceClaims: [{name: gpu, resourceClaimTemplateName: one}]
      """
    Then deployment "train" has 2 running pods in node group "gpu"
    When MachineSet "gpu" is scaled to 2
    Then deployment "train" has 3 running pods within 662 seconds, but not before 659 seconds

  Scenario Outline: Two nodes share a <mode> volume only if it is for many, or is not attached
    Given node groups:
      | name | size | min | max | zone | labels  |
      | pair | 2    | 2   | 2   | p    | in=pair |
    And these objects:
      """
      {apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: a.example.com}, spec: {attachRequired: <attached>}}
      ---
      {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: own}, provisioner: a.example.com, volumeBindingMode: WaitForFirstConsumer}
      ---
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: files}
      spec: {storageClassName: own, accessModes: [<mode>], resources: {requests: {storage: 5Gi}}}
      """
    And a deployment "old" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {in: pair}
      volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]
      """
    Then deployment "old" has 1 running pod
    When a deployment "new" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
      """
      nodeSelector: {in: pair}
      volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]
      """
    Then deployment "new" has <running> running pods for the next 2 minutes
    When deployment "old" is scaled to 0
    Then deployment "new" has 1 running pod within 5 seconds

    Examples:
      | mode          | attached | running |
      | ReadWriteOnce | true     | 0       |
      | ReadWriteOnce | false    | 1       |
      | ReadWriteMany | true     | 1       |
