Feature: Manifests and command lines from real clusters

  Scenario: An exported MachineSet's nodes have the size and the zone of its instance type
    Given the objects in "exported-machineset.yaml"
    When a deployment "fat" with 2 replicas requesting 6 CPU and 50Gi, and this pod spec:
      """
      nodeSelector: {topology.kubernetes.io/zone: eu-west-1b, kubernetes.io/arch: amd64}
      """
    Then deployment "fat" has 1 running pod
    And deployment "fat" has 1 pending pod for the next 2 minutes
    And Infrastructure "cluster" matches:
      """
      status: {platformStatus: {type: AWS}}
      """

  Scenario Outline: An empty MachineSet of <platform> grows from zero, with nodes of its size
    Given this object:
      """
      apiVersion: machine.openshift.io/v1beta1
      kind: MachineSet
      metadata:
        name: big
        annotations:
          machine.openshift.io/cluster-api-autoscaler-node-group-min-size: "0"
          machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "5"
      spec:
        replicas: 0
        selector: {matchLabels: {set: big}}
        template:
          metadata: {labels: {set: big}}
          spec: {providerSpec: {value: <provider spec>}}
      """
    And the autoscaler is running
    When a deployment "fat" with 2 replicas requesting 6 CPU and 20Gi, and this pod spec:
      """
      nodeSelector: {kubernetes.io/arch: <arch>}
      """
    Then deployment "fat" has 2 running pods
    And node group "big" has size 2

    Examples:
      | platform | provider spec                  | arch  |
      | Azure    | {vmSize: Standard_D8ps_v5}     | arm64 |
      | vSphere  | {numCPUs: 8, memoryMiB: 32768} | amd64 |

  Scenario: A MachineSet on bare metal has the size of its annotations
    Given 1 spare bare-metal host with a Redfish BMC
    And this object:
      """
      apiVersion: machine.openshift.io/v1beta1
      kind: MachineSet
      metadata:
        name: rack
        annotations: {machine.openshift.io/vCPU: "64", machine.openshift.io/memoryMb: "262144"}
      spec:
        selector: {matchLabels: {set: rack}}
        template:
          metadata: {labels: {set: rack}}
          spec:
            providerSpec: {value: {hostSelector: {}, customDeploy: {method: install_coreos}}}
      """
    When a deployment "fat" with 1 replica requesting 60 CPU and 250Gi
    Then deployment "fat" has 1 running pod
    And host "spare-0" is in state provisioned

  Scenario: A Machine with no set has its own size
    Given this object:
      """
      apiVersion: machine.openshift.io/v1beta1
      kind: Machine
      metadata: {name: alone}
      spec: {lifecycleHooks: {}, providerSpec: {value: {machineType: n2-highmem-8}}}
      status:
        addresses: [{address: 10.0.0.9, type: InternalIP}]
        providerStatus: {instanceState: RUNNING}
      """
    When a deployment "fat" with 1 replica requesting 6 CPU and 50Gi
    Then deployment "fat" has 1 running pod

  Scenario: A patch of the instance type changes the size of a table's new nodes
    Given machine sets on AWS:
      | name | size | min | max |
      | a    | 1    | 1   | 2   |
    When MachineSet "a" is patched with:
      """
      spec: {replicas: 2, template: {spec: {providerSpec: {value: {instanceType: r5.2xlarge}}}}}
      """
    And a deployment "fat" with 2 replicas requesting 6 CPU and 50Gi
    Then deployment "fat" has 1 running pod
    And deployment "fat" has 1 pending pod for the next 2 minutes

  Scenario: A MachineSet that makes no Machine needs no size, and may have a null timestamp
    Given this object:
      """
      apiVersion: machine.openshift.io/v1beta1
      kind: MachineSet
      metadata: {name: big, annotations: {}}
      spec:
        replicas: 0
        selector: {matchLabels: {set: big}}
        template:
          metadata: {creationTimestamp: null, labels: {set: big}}
          spec:
            metadata: {creationTimestamp: null}
      """
    Then MachineSet "big" exists

  Scenario: An exported host is taken, without its status
    Given the objects in "exported-host.yaml"
    Then host "rack1-u7" is in state unmanaged

  Scenario: An exported ClusterAutoscaler is taken, and makes no soft taints
    Given node groups:
      | name | size | min | max |
      | a    | 2    | 1   | 2   |
    And these objects:
      """
      apiVersion: autoscaling.openshift.io/v1
      kind: ClusterAutoscaler
      metadata: {name: default}
      spec: {enforceNodeGroupMinSize: Disabled, scaleDown: {enabled: true, unneededTime: 5m}}
      status: {}
      ---
      apiVersion: autoscaling.openshift.io/v1beta1
      kind: MachineAutoscaler
      metadata: {name: a, finalizers: [machinetarget.autoscaling.openshift.io]}
      spec:
        minReplicas: 1
        maxReplicas: 2
        scaleTargetRef: &a {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: a}
      status: {lastTargetRef: *a}
      """
    Then node group "a" has 0 nodes with the taint "DeletionCandidateOfClusterAutoscaler" for the next 4 minutes
    And node group "a" has size 1

  Scenario: The operator's CRDs have OpenShift's short names, and want a unit even for no time
    Then CustomResourceDefinition "clusterautoscalers.autoscaling.openshift.io" matches:
      """
      spec: {names: {shortNames: [ca]}}
      """
    And CustomResourceDefinition "machineautoscalers.autoscaling.openshift.io" matches:
      """
      spec: {names: {shortNames: [ma]}}
      """
    And this object is rejected with "maxNodeProvisionTime":
      """
      apiVersion: autoscaling.openshift.io/v1
      kind: ClusterAutoscaler
      metadata: {name: default}
      spec: {maxNodeProvisionTime: "0"}
      """

  Scenario: The command line of upstream's Helm chart is taken, whatever the groups' provider
    Given node groups:
      | name | size | min | max |
      | pool | 1    | 1   | 3   |
    And the autoscaler is running with:
      | cloud-provider            | aws                                       |
      | namespace                 | kube-system                               |
      | node-group-auto-discovery | asg:tag=k8s.io/cluster-autoscaler/enabled |
      | logtostderr               | true                                      |
      | stderrthreshold           | info                                      |
      | v                         | 4                                         |
      | write-status-configmap    | true                                      |
      | min-replica-count         | 0                                         |
      | parallel-scale-up         | true                                      |
    When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi
    Then node group "pool" has size 2
    And the autoscaler log contains "--stderrthreshold has no effect"
    And the autoscaler's status matches:
      """
      autoscalerStatus: Running
      """

  Scenario: Every discovery counts, and a group that meets none is left alone
    Given AWS auto scaling groups:
      | name  | size | min | max | tags                                   |
      | red   | 1    | 1   | 2   | team=red                               |
      | blue  | 1    | 1   | 2   | team=blue                              |
      | other | 1    | 1   | 2   | k8s.io/cluster-autoscaler/enabled=true |
    And the autoscaler is running with:
      | node-group-auto-discovery | asg:tag=team=red  |
      | node-group-auto-discovery | asg:tag=team=blue |
    When a deployment "web" with 6 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 5 running pods
    And node group "other" has size 1 for the next 2 minutes

  Scenario: A discovery selects MachineSets by their labels
    Given machine sets on AWS:
      | name  | size | min | max |
      | red   | 1    | 1   | 2   |
      | other | 1    | 1   | 2   |
    And MachineSet "red" is patched with:
      """
      metadata: {labels: {team: red}}
      """
    And the autoscaler is running with:
      | node-group-auto-discovery | clusterapi:team=red |
    When a deployment "web" with 4 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 3 running pods
    And node group "other" has size 1 for the next 2 minutes

  Scenario Outline: A CapacityQuota is heeded where only <version> is served
    Given node groups:
      | name | size | min | max | labels |
      | a    | 1    | 1   | 5   | pool=a |
    And these objects:
      """
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: capacityquotas.autoscaling.x-k8s.io}
      spec:
        group: autoscaling.x-k8s.io
        scope: Cluster
        names: {kind: CapacityQuota, plural: capacityquotas}
        versions:
          - name: <version>
            served: true
            storage: true
            schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      ---
      apiVersion: autoscaling.x-k8s.io/<version>
      kind: CapacityQuota
      metadata: {name: all}
      spec: {selector: {matchLabels: {pool: a}}, limits: {resources: {cpu: "8"}}}
      """
    And the autoscaler is running with:
      | capacity-quotas-enabled | true |
    When a deployment "web" with 4 replicas requesting 3 CPU and 1Gi
    Then deployment "web" has 2 running pods
    And node group "a" has size 2 for the next 2 minutes

    Examples:
      | version  |
      | v1alpha1 |
      | v1beta1  |
