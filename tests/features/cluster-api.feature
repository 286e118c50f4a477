Feature: Cluster API

  Rule: Each kind of group, in each version

    Scenario Outline: A <kind> of <version> grows from zero, and loses just its empty node
      Given Cluster API node groups:
        | name | size | min | max | kind   | version   | labels | taints            |
        | a    | 0    | 0   | 3   | <kind> | <version> | team=a | team=a:NoSchedule |
      And the autoscaler is running with:
        | scale-down-unneeded-time   | 1m |
        | scale-down-delay-after-add | 1m |
      When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        nodeSelector: {team: a}
        tolerations: [{key: team, value: a}]
        """
      Then deployment "web" has 3 running pods
      And node group "a" has 3 nodes with the taint "team"
      And <kind>.cluster.x-k8s.io "a" matches:
        """
        spec: {template: {spec: {infrastructureRef: {<reference>}}}}
        status: {replicas: 3, readyReplicas: 3}
        """
      When deployment "web" is scaled to 2
      Then node group "a" has 2 ready nodes
      And 1 machine of "a" has been deleted
      And no pod of deployment "web" has been evicted

      Examples:
        | kind              | version | reference                                           |
        | MachineDeployment | v1beta2 | apiGroup: infrastructure.cluster.x-k8s.io           |
        | MachineSet        | v1beta2 | apiGroup: infrastructure.cluster.x-k8s.io           |
        | MachinePool       | v1beta2 | apiGroup: infrastructure.cluster.x-k8s.io           |
        | MachineDeployment | v1beta1 | apiVersion: infrastructure.cluster.x-k8s.io/v1beta1 |
        | MachineSet        | v1beta1 | apiVersion: infrastructure.cluster.x-k8s.io/v1beta1 |
        | MachinePool       | v1beta1 | apiVersion: infrastructure.cluster.x-k8s.io/v1beta1 |

    @no-autoscaler
    Scenario Outline: A Machine of <version> that fails to launch is in phase <phase>
      Given Cluster API node groups:
        | name | size | min | max | version   |
        | a    | 0    | 0   | 1   | <version> |
      And new nodes of "a" fail to launch
      When MachineDeployment "a" is scaled to 1
      And 5 minutes pass
      Then node group "a" has 1 Cluster API machine in phase <phase>
      And node group "a" has 0 ready nodes

      Examples:
        | version | phase        |
        | v1beta1 | Failed       |
        | v1beta2 | Provisioning |

    Scenario Outline: The autoscaler gives up on a failed Machine of <version> at once
      Given Cluster API node groups:
        | name | size | min | max | version   |
        | a    | 0    | 0   | 1   | <version> |
      And new nodes of "a" fail to launch
      And the autoscaler is running
      When a deployment "web" with 1 replica requesting 3 CPU and 1Gi
      Then 1 machine of "a" has been deleted within 1 minute

      Examples:
        | version |
        | v1beta1 |
        | v1beta2 |

  @no-autoscaler
  Rule: Rollouts

    Background:
      Given Cluster API node groups:
        | name | size | min | max |
        | a    | 2    | 1   | 3   |
      And a deployment "web" with 2 replicas requesting 3 CPU and 1Gi

    Scenario: A new template replaces the Machines one by one, with one more at most
      When MachineDeployment "a" is patched with:
        """
        spec: {template: {spec: {version: v1.99.0}}}
        """
      Then node group "a" never has more than 3 nodes
      And node group "a" never has fewer than 2 nodes
      And no machine of "a" has been deleted for the next 59 seconds
      And node group "a" has 1 node with the taint "node.cluster.x-k8s.io/outdated-revision"
      And 2 pods of deployment "web" have been evicted
      And MachineDeployment "a" matches:
        """
        metadata: {annotations: {machinedeployment.clusters.x-k8s.io/revision: "2"}}
        status: {replicas: 2, upToDateReplicas: 2, phase: Running}
        """
      And deployment "web" has 2 running pods

    Scenario: With no surge, an old Machine goes first
      When MachineDeployment "a" is patched with:
        """
        spec:
          rollout: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}
          template: {spec: {version: v1.99.0}}
        """
      Then 1 machine of "a" has been deleted within 1 second
      And node group "a" never has more than 2 nodes
      And 2 machines of "a" have been deleted

    Scenario: A rollout whose Machines never join keeps the old ones, and can be taken back
      Given new nodes of "a" never join
      When MachineDeployment "a" is patched with:
        """
        spec: {template: {spec: {version: v1.99.0}}}
        """
      Then no machine of "a" has been deleted for the next 20 minutes
      And node group "a" has 2 nodes with the taint "node.cluster.x-k8s.io/outdated-revision"
      When MachineDeployment "a" is patched with:
        """
        spec: {template: {spec: {version: null}}}
        """
      Then MachineDeployment "a" matches:
        """
        metadata: {annotations: {machinedeployment.clusters.x-k8s.io/revision: "3"}}
        status: {replicas: 2, upToDateReplicas: 2}
        """
      And node group "a" has 0 nodes with the taint "node.cluster.x-k8s.io/outdated-revision"
      And no pod of deployment "web" has been evicted

    Scenario: A taint reaches the nodes with no rollout
      When MachineDeployment "a" is patched with:
        """
        spec: {template: {spec: {taints: [{key: late, effect: NoSchedule, propagation: Always}]}}}
        """
      Then node group "a" has 2 nodes with the taint "late" within 1 second
      And no machine of "a" has been deleted for the next 5 minutes

    Scenario: A paused rollout follows the size, and goes on when it is resumed
      When MachineDeployment "a" is patched with:
        """
        spec: {paused: true, replicas: 3, template: {spec: {version: v1.99.0}}}
        """
      Then node group "a" has 3 ready nodes
      And no machine of "a" has been deleted for the next 10 minutes
      When MachineDeployment "a" is patched with:
        """
        spec: {paused: false}
        """
      Then 3 machines of "a" have been deleted within 10 minutes

  @no-autoscaler
  Rule: Removal

    Background:
      Given Cluster API node groups:
        | name | size | min | max | kind       |
        | a    | 1    | 0   | 3   | MachineSet |

    Scenario: A budget holds up the drain, and the Machine is not replaced until it has gone
      Given a deployment "web" with 1 replica requesting 3 CPU and 1Gi
      And this object:
        """
        apiVersion: policy/v1
        kind: PodDisruptionBudget
        metadata: {name: web}
        spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
        """
      When MachineSet.cluster.x-k8s.io "a" is scaled to 0
      And MachineSet.cluster.x-k8s.io "a" is scaled to 1
      Then node group "a" has 1 cordoned node
      And node group "a" has 1 ready node for the next 10 minutes
      When PodDisruptionBudget "web" is deleted
      Then 1 pod of deployment "web" has been evicted
      And node group "a" has 1 Cluster API machine in phase Running

    Scenario Outline: A <hook> hook holds a Machine
      Given the Cluster API machines of "a" are patched with:
        """
        metadata: {annotations: {<hook>.delete.hook.machine.cluster.x-k8s.io/backup: me}}
        """
      When MachineSet.cluster.x-k8s.io "a" is scaled to 0
      Then node group "a" has 1 ready node for the next 10 minutes
      And node group "a" has <cordoned> cordoned nodes
      When the Cluster API machines of "a" are patched with:
        """
        metadata: {annotations: {<hook>.delete.hook.machine.cluster.x-k8s.io/backup: null}}
        """
      Then node group "a" has 0 ready nodes within 1 minute

      Examples:
        | hook          | cordoned |
        | pre-drain     | 0        |
        | pre-terminate | 1        |

  Rule: The autoscaler leaves alone what would not follow it

    Scenario: A MachineDeployment does not shrink during a rollout
      Given Cluster API node groups:
        | name | size | min | max |
        | a    | 2    | 1   | 3   |
      And new nodes of "a" take 5 minutes to join
      And MachineDeployment "a" is patched with:
        """
        spec: {template: {spec: {version: v1.99.0}}}
        """
      When the autoscaler is running with:
        | scale-down-unneeded-time | 1m |
      Then node group "a" has size 2 for the next 11 minutes
      And node group "a" has size 1

    Scenario: A paused group is not grown
      Given Cluster API node groups:
        | name | size | min | max |
        | a    | 0    | 0   | 3   |
      And node group "a" is annotated with "paused=true"
      And the autoscaler is running
      When a deployment "web" with 1 replica requesting 3 CPU and 1Gi
      Then node group "a" has size 0 for the next 5 minutes
      When node group "a" is annotated with "paused-"
      Then deployment "web" has 1 running pod

  Rule: Pausing and pasted objects

    @no-autoscaler
    Scenario Outline: A paused <kind> gets no Machines
      Given Cluster API node groups:
        | name | size | min | max | kind   |
        | a    | 0    | 0   | 3   | <kind> |
      And node group "a" is annotated with "paused=true"
      When <kind>.cluster.x-k8s.io "a" is scaled to 1
      Then node group "a" has 0 ready nodes for the next 5 minutes
      When node group "a" is annotated with "paused-"
      Then node group "a" has 1 ready node

      Examples:
        | kind              |
        | MachineDeployment |
        | MachinePool       |

    Scenario: The output of clusterctl scales, once its Cluster is no longer paused
      Given these objects:
        """
        apiVersion: cluster.x-k8s.io/v1beta1
        kind: Cluster
        metadata: {name: prod}
        spec: {paused: true, clusterNetwork: {pods: {cidrBlocks: [192.168.0.0/16]}}}
        ---
        apiVersion: cluster.x-k8s.io/v1beta1
        kind: MachineDeployment
        metadata:
          name: prod-md-0
          annotations:
            cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
            cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "4"
            capacity.cluster-autoscaler.kubernetes.io/labels: team=a
        spec:
          clusterName: prod
          selector: {matchLabels: null}
          template:
            spec:
              clusterName: prod
              version: v1.33.0
              failureDomain: us-east-1b
              bootstrap:
                configRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta1, kind: KubeadmConfigTemplate, name: prod-md-0}
              infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSMachineTemplate, name: prod-md-0}
        ---
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: AWSMachineTemplate
        metadata: {name: prod-md-0}
        spec: {template: {spec: {instanceType: m5.2xlarge, sshKeyName: ops}}}
        ---
        apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
        kind: KubeadmConfigTemplate
        metadata: {name: prod-md-0}
        spec:
          template:
            spec:
              joinConfiguration:
                nodeRegistration: {kubeletExtraArgs: {cloud-provider: external, node-labels: team=a}}
        """
      And the autoscaler is running
      When a deployment "web" with 4 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        nodeSelector: {team: a, topology.kubernetes.io/zone: us-east-1b}
        """
      Then node group "prod-md-0" has size 2
      And node group "prod-md-0" has 0 ready nodes for the next 5 minutes
      When Cluster.cluster.x-k8s.io "prod" is patched with:
        """
        spec: {paused: false}
        """
      Then deployment "web" has 4 running pods
      And node group "prod-md-0" has size 2

    Scenario: A pasted group's first Machines were not launched, and stay when its size is left out
      Given this object:
        """
        apiVersion: cluster.x-k8s.io/v1beta2
        kind: MachineDeployment
        metadata:
          name: a
          annotations:
            cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "1"
            cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "4"
            capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
            capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
        spec:
          clusterName: c
          replicas: 2
          selector: {matchLabels: {cluster.x-k8s.io/cluster-name: c}}
          template: {spec: {infrastructureRef: {apiGroup: a.dev, kind: T, name: t}}}
        """
      And node group "a" has 2 ready nodes
      And the autoscaler is running
      When MachineDeployment "a" is patched with:
        """
        spec: {replicas: null}
        """
      And a deployment "web" with 3 replicas requesting 3 CPU and 1Gi
      Then 1 machine of "a" has been launched
      And no machine of "a" has been deleted

  Scenario: A Machine whose finalizer a step has removed is not the subject's leak
    Given Cluster API node groups:
      | name | size | min | max |
      | a    | 2    | 1   | 3   |
    And the Cluster API machines of "a" are patched with:
      """
      metadata: {finalizers: null, annotations: {cluster.x-k8s.io/paused: ""}}
      """
    When the autoscaler is running with:
      | scale-down-unneeded-time | 1m |
    Then node group "a" has size 1
