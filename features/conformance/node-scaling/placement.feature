@profile:node-scaling
Feature: The group grows whose nodes the pod can use

  Free room on a node that the scheduler will not choose is no room, and a new
  node of that kind is no help.

  Rule: Rules about nodes

    Background:
      Given node groups:
        | name    | size | min | max | labels             | taints                  |
        | special | 1    | 1   | 4   | disk=ssd, speed=90 | team=data:NoSchedule    |
        | plain   | 1    | 1   | 4   | disk=hdd, speed=10 |                         |
        | shy     | 1    | 1   | 4   | disk=ssd, speed=50 | spot=1:PreferNoSchedule |
      And the autoscaler is running

    @core @id:fit-node-selector
    Scenario: A node selector picks the group
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        nodeSelector: {disk: hdd}
        """
      Then node group "plain" has size 2
      And the node groups have a total size of 4

    @core @id:fit-taint
    Scenario: A taint rules a group out, unless it is only a preference
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        nodeSelector: {disk: ssd}
        """
      Then node group "shy" has size 2
      And the node groups have a total size of 4

    @core @id:fit-toleration
    Scenario: A toleration lets a tainted group grow
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        nodeSelector: {speed: "90"}
        tolerations: [{key: team, value: data}]
        """
      Then node group "special" has size 2
      And the node groups have a total size of 4

    @core @id:fit-node-affinity
    Scenario: Required node affinity picks the group
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions: [{key: speed, operator: Gt, values: ["10"]}]
        """
      Then node group "shy" has size 2
      And the node groups have a total size of 4

    @core @id:fit-cordoned-node
    Scenario: A cordoned node has no room, and its group still grows
      Given the nodes of "plain" are patched with:
        """
        spec: {unschedulable: true}
        """
      When a deployment "web" with 1 replica requesting 1 CPU and 1Gi, and this pod spec:
        """
        nodeSelector: {disk: hdd}
        """
      Then node group "plain" has size 2
      And deployment "web" has 1 running pod

  Rule: Rules about the pods on a node

    Background:
      Given node groups:
        | name | size | min | max |
        | a    | 1    | 1   | 5   |
      And the autoscaler is running

    @core @id:fit-host-port
    Scenario: Pods with the same host port get a node each
      When a deployment "web" with 3 replicas requesting 100m CPU and 1Gi, and this pod spec:
        """
        containers: [{name: app, ports: [{containerPort: 80, hostPort: 8080}]}]
        """
      Then node group "a" has size 3
      And deployment "web" has 3 running pods

    @core @id:fit-anti-affinity
    Scenario: Pods that shun each other get a node each
      When a deployment "web" with 3 replicas requesting 100m CPU and 1Gi, and this pod spec:
        """
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
        """
      Then node group "a" has size 3
      And deployment "web" has 3 running pods

    @core @id:fit-others-anti-affinity
    Scenario: A pod that a running pod shuns gets a node
      Given a deployment "loner" with 1 replica requesting 100m CPU and 1Gi, and this pod spec:
        """
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
        """
      When a deployment "web" with 2 replicas requesting 100m CPU and 1Gi
      Then node group "a" has size 2
      And deployment "web" has 2 running pods

    @core @id:fit-spread-nodes
    Scenario: Pods that must spread over three nodes get them
      When a deployment "web" with 3 replicas requesting 100m CPU and 1Gi, and this pod spec:
        """
        topologySpreadConstraints:
          - topologyKey: kubernetes.io/hostname
            maxSkew: 1
            minDomains: 3
            nodeTaintsPolicy: Honor
            whenUnsatisfiable: DoNotSchedule
            labelSelector: {matchLabels: {app: web}}
        """
      Then node group "a" has size 3
      And deployment "web" has 3 running pods

  Rule: Rules about zones

    Background:
      Given node groups:
        | name | size | min | max | zone       |
        | a    | 1    | 1   | 5   | us-east-1a |
        | b    | 1    | 1   | 5   | us-east-1b |
      And the autoscaler is running

    @core @id:fit-pod-affinity
    Scenario: The zone grows that has the pod which others seek
      Given a deployment "db" with 1 replica requesting 2 CPU and 1Gi, and this pod spec:
        """
        nodeSelector: {topology.kubernetes.io/zone: us-east-1b}
        """
      When a deployment "web" with 2 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: db}}}
        """
      Then deployment "web" has 2 running pods in node group "b"
      And the node groups have a total size of 4

    @core @id:fit-zone-anti-affinity
    Scenario: No node helps a pod that wants a zone of its own when all are taken
      When a deployment "web" with 3 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}}
        """
      Then the node groups have a total size of 2 for the next 5 minutes
      And deployment "web" has 1 pending pod
      When a deployment "sociable" with 1 replica requesting 3 CPU and 1Gi
      Then the node groups have a total size of 3

    @core @id:fit-spread-zones
    Scenario: Pods that must spread over zones grow them evenly
      When a deployment "web" with 6 replicas requesting 3 CPU and 1Gi, and this pod spec:
        """
        topologySpreadConstraints:
          - topologyKey: topology.kubernetes.io/zone
            maxSkew: 1
            whenUnsatisfiable: DoNotSchedule
            labelSelector: {matchLabels: {app: web}}
        """
      Then deployment "web" has 6 running pods within 10 minutes
      And the node groups have sizes:
        | name | size |
        | a    | 3    |
        | b    | 3    |

    @requires:volume-topology @id:fit-volume-zone
    Scenario: The zone grows that has the pod's volume
      Given these objects:
        """
        apiVersion: v1
        kind: PersistentVolume
        metadata: {name: data}
        spec:
          capacity: {storage: 1Gi}
          accessModes: [ReadWriteOnce]
          csi: {driver: disk.example.com, volumeHandle: data}
          nodeAffinity:
            required:
              nodeSelectorTerms:
                - matchExpressions:
                    - {key: topology.kubernetes.io/zone, operator: In, values: [us-east-1b]}
        ---
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: data
          annotations: {pv.kubernetes.io/bind-completed: "yes"}
        spec:
          volumeName: data
          storageClassName: ""
          accessModes: [ReadWriteOnce]
          resources: {requests: {storage: 1Gi}}
        """
      And a deployment "filler" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
        """
        nodeSelector: {topology.kubernetes.io/zone: us-east-1b}
        """
      When a deployment "db" with 1 replica requesting 3 CPU and 1Gi, and this pod spec:
        """
        volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
        """
      Then deployment "db" has 1 running pod in node group "b"
      And the node groups have a total size of 3
