Feature: What the harness does not simulate is skipped

  Background:
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 3   |

  Scenario: a claim that a default class would provision
    Given this object:
      """
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: files}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
      """
    When a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]
      """
    # ends here: nothing provisions or binds volumes
    Then deployment "web" has 1 running pod

  Scenario: a pod that asks for disk, even where the steps hold
    Given the autoscaler is running
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      containers: [{name: app, resources: {requests: {ephemeral-storage: 1Gi}}}]
      """
    # ends here: requests ephemeral-storage
    Then node group "a" has size 1 for the next 5 minutes

  Scenario: a pod of another scheduler
    When a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      schedulerName: batch
      """
    # ends here: the scheduler batch, which does not run
    Then deployment "web" has 1 running pod

  Scenario: a group that should grow for such a pod
    Given the autoscaler is running
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      schedulerName: batch
      """
    # ends here: the scheduler batch, which does not run
    Then node group "a" has size 2

  Scenario: a claim that its class would provision, even where the steps hold
    Given the autoscaler is running
    And these objects:
      """
      {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: disk.example.com}
      ---
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: files}
      spec: {storageClassName: fast, accessModes: [ReadWriteMany], resources: {requests: {storage: 5Gi}}}
      """
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
      """
      volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]
      """
    # ends here: nothing provisions or binds volumes
    Then node group "a" has size 1 for the next 5 minutes

  Scenario: a pod that is slow to stop
    Given a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      terminationGracePeriodSeconds: 900
      containers: [{name: app, lifecycle: {preStop: {exec: {command: [sh, -c, "sleep 600"]}}}}]
      """
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 0}
      """
    # ends here: would take 600s to stop
    Then node group "a" has 1 machine in phase Deleting for the next 5 minutes

  Scenario: a pod that should finish
    When this object:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: task}
      spec: {restartPolicy: Never, containers: [{name: task, image: task}]}
      """
    # ends here: simulated pods never finish
    Then Pod "task" matches:
      """
      status: {phase: Succeeded}
      """

  Scenario: a host of somebody's inventory
    Given this object:
      """
      apiVersion: metal3.io/v1alpha1
      kind: BareMetalHost
      metadata: {name: u7}
      spec:
        online: true
        bootMACAddress: "02:00:00:00:00:07"
        bmc: {address: "redfish://127.0.0.1:1/redfish/v1/Systems/1", credentialsName: u7}
      """
    # ends here: no simulated server answers
    Then host "u7" is in state available
