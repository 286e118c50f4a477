Feature: Mistakes that take a cluster to find

  Scenario: a misspelt kind
    # ends here: no kind Machinery
    Then Machinery "a" does not exist

  Scenario: a misspelt field of a kind that the lint does not know
    # ends here: automountServiceAcountToken
    Given this object:
      """
      {apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, automountServiceAcountToken: true}
      """
    Then Node "control-plane" exists

  Scenario: a misspelt field in a patch of such a kind
    Given this object:
      """
      {apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}
      """
    # ends here: unknown field .*secret
    When ServiceAccount "a" is patched with:
      """
      secret: [{name: a}]
      """
    Then Node "control-plane" exists

  Scenario: a status that such a kind drops
    Given this object:
      """
      {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}}
      """
    # ends here: the API server ignores a patch of the status
    When Ingress "a" is patched with:
      """
      status: {loadBalancer: {ingress: [{hostname: a.example}]}}
      """
    Then Node "control-plane" exists

  Scenario: a kind that is unknown, not rejected
    # ends here: no kind Widget in example.com/v1
    Then these objects are rejected with "Widget":
      """
      {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}
      """

  Scenario: a name that no MachineSet can have
    # ends here: cannot name a MachineSet
    Given node groups:
      | name | size | min | max |
      | A_1  | 0    | 0   | 1   |
    Then Node "control-plane" exists

  Scenario: a platform that comes too late
    Given the operator is running
    # ends here: the operator has already started; move this step up
    And the cluster's platform is "GCP"
    Then Node "control-plane" exists

  Scenario: calls to AWS where only MachineSets are
    Given machine sets on AWS:
      | name | size | min | max |
      | b    | 0    | 0   | 1   |
    # ends here: no group is in the mock AWS
    Then AWS has received no SetDesiredCapacity call

  Scenario: pods that nobody has named
    # ends here: no pods have been picked
    Given that pod becomes unready
    Then Node "control-plane" exists

  Scenario: load on an init container
    Given a deployment "init" with 0 replicas requesting 1 CPU and 1Gi, and this pod spec:
      """
      initContainers: [{name: init, image: init}]
      """
    # ends here: ends at once
    And container "init" of deployment "init" uses 1 CPU
    Then Node "control-plane" exists

  Scenario: a pod that was copied with its owner
    # ends here: belongs to a ReplicaSet "default/web-5d4f" .* remove its metadata.ownerReferences
    Given this object:
      """
      apiVersion: v1
      kind: Pod
      metadata:
        name: web-5d4f-x
        ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d4f, uid: elsewhere}]
      spec: {containers: [{name: app, image: app}]}
      """
    Then Node "control-plane" exists

  Scenario: a pod that was copied with its node
    # ends here: belongs to a Node "worker-7" .* remove its spec.nodeName
    Given this object:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec: {nodeName: worker-7, containers: [{name: app, image: app}]}
      """
    Then Node "control-plane" exists

  Scenario: a malformed time
    # ends here: parsing time "yesterday"
    Given this object:
      """
      {apiVersion: v1, kind: Pod, metadata: {name: web}, status: {startTime: yesterday}}
      """
    Then Node "control-plane" exists

  Scenario: groups of another provider than the autoscaler's
    Given the autoscaler is running
    # ends here: the autoscaler is running for the provider machine-api
    And AWS auto scaling groups:
      | name | size | min | max |
      | b    | 3    | 1   | 3   |
    Then node group "b" has size 3 for the next 30 minutes

  Scenario: a MachineSet with the name of another provider's group
    Given AWS auto scaling groups:
      | name | size | min | max |
      | a    | 2    | 1   | 3   |
    And the autoscaler is running
    # ends here: aws and machine-api both have a node group "a"
    And this object:
      """
      {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, metadata: {name: a}, spec: {replicas: 0}}
      """
    Then node group "a" has 0 ready nodes

  Scenario: an HPA that takes a node group beyond its bounds
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 0   | 2   |
    # ends here: keep the HPA's replicas within the group's bounds
    And an HPA for MachineSet "a" with 3 to 5 replicas targeting 50% CPU
    Then node group "a" has size 3

  Scenario: late GPUs in a group that has none
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 1   |
    # ends here: give its table the column `gpu`
    And new nodes of "a" offer their GPUs 5 minutes after they are ready
    Then Node "control-plane" exists

  Scenario: a claim whose class no step has made
    Given this object:
      """
      {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: files}, spec: {storageClassName: gp3-csi, accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}}
      """
    When a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
      """
      volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]
      """
    # ends here: StorageClass "gp3-csi", which no step has made
    Then deployment "web" has 1 running pod

  Scenario: a pod of a dead node is to finish
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 1   |
    And a deployment "web" with 1 replica requesting 1 CPU and 1Gi
    And the nodes of "a" die
    # ends here: is on a dead node
    When 1 pod of deployment "web" finishes
    Then deployment "web" has 1 finished pod

  Scenario: more pods are to finish than run
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 1   |
    And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    # ends here: has only 1 running pods
    When 2 pods of deployment "web" finish
    Then deployment "web" has 1 finished pod

  Scenario: a pod that its node has no room for
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 1   |
    # ends here: rejects pod default/big as OutOfcpu
    And this object:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: big, annotations: {plimsoll.dev/starts-on: a/1}}
      spec: {containers: [{name: c, image: c, resources: {limits: {cpu: 5}}}]}
      """
    Then Pod "big" exists

  Scenario: a pod that was to be pending finds a node
    Given node groups:
      | name | size | min | max |
      | a    | 1    | 1   | 1   |
    # ends here: was to start pending, and has found a node at once
    And this object:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: small, annotations: {plimsoll.dev/starts-on: pending}}
      spec: {containers: [{name: c, image: c}]}
      """
    Then Pod "small" exists
