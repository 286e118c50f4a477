# What generated scenarios are made of, on every provider. `traits.rs` explains the fields.

# The plain stuff of every scenario. A wait gives its seconds, so that several can be one step.
- {id: wait, of: event, steps: <60|10|20|30|80|120|300|720>}
- {id: arrival, of: event, steps: <creation>}
- {id: scaling, of: event, steps: <workload> is scaled to <0|1|2|3|5>, not-beside: [unscalable]}
- {id: small, of: workload, cells: {cpu: <1|1500m|500m>}}
- id: quick
  of: cluster
  is: [quick]
  cells: {scale-down-unneeded-time: 1m, scale-down-delay-after-add: 1m}
- {id: quick-with-no-delay, of: cluster, is: [quick], unless: [scale-down-delays], cells: {scale-down-unneeded-time: 1m}}

# Groups
- {id: large, of: group, words: larger nodes, cells: {cpu: <8|5|16>}}
- {id: tiny, of: group, words: smaller nodes, cells: {cpu: "2", memory: 8Gi}}
- {id: less-memory, of: group, words: slightly less memory, weight: 2, is: [alike], cells: {memory: <16300Mi|16383Mi>}, invites: [balancing]}
- {id: zones, of: group, words: zones, is: [alike, widespread], cells: {zone: us-east-1<group>}}
- {id: labelled, of: group, words: labelled nodes, cells: {labels: pool=batch}, invites: [selector]}
- {id: tainted, of: group, words: tainted nodes, weight: 3, cells: {taints: "dedicated=batch:<NoSchedule|NoExecute|PreferNoSchedule>"}, invites: [toleration]}
- {id: arm, of: group, words: arm64 nodes, is: [needs-node], cells: {labels: kubernetes.io/arch=arm64}, invites: [architecture]}
- {id: gpus, of: group, words: GPUs, requires: [gpus], cells: {gpu: <1|2>}, invites: [gpu-pod]}
- id: late-gpus
  of: group
  words: GPUs that come late
  requires: [gpus]
  is: [needs-node]
  cells: {gpu: "1"}
  before: new nodes of "<group>" offer their GPUs 2 minutes after they are ready
  patience: 5
  invites: [gpu-pod]
- {id: dongles, of: group, words: an extended resource, is: [needs-node], cells: {resources: example.com/dongle=<1|2>}, invites: [dongle-pod]}
- {id: few-pods, of: group, words: a low limit on pods, is: [needs-node], cells: {resources: pods=<2|3>}}
- {id: reserved, of: group, words: reserved resources, is: [needs-node], cells: {reserved: "cpu=<500m|1100m>, memory=1Gi"}}
- {id: slow-join, of: group, words: another time to join, is: [alike], before: new nodes of "<group>" take <3 minutes|5 seconds|20 seconds> to join, patience: 10, not-beside: [launch]}

# Groups that stay broken, so that another has to step in
- id: never-joins
  of: group
  words: a group whose nodes never come
  weight: 3
  requires: [backoff]
  is: [broken, launch]
  not-with: [broken]
  before: new nodes of "<group>" <never join|never launch>
  patience: 20
- id: never-launches
  of: group
  words: a group whose launches fail
  weight: 2
  requires: [backoff]
  is: [broken, launch]
  not-with: [broken]
  before: new nodes of "<group>" fail to launch
  patience: 20
  invites: [lost-machine, bounds]

# Workloads
- {id: full, of: workload, words: a pod that fills a node, cells: {cpu: <4|2|3999m>}}
- {id: wide, of: workload, words: a large pod, cells: {cpu: <5|7>}, invites: [large]}
- {id: hungry, of: workload, words: pods that need much memory, cells: {cpu: 100m, memory: <12Gi|7Gi|15Gi>}}
- {id: best-effort, of: workload, words: pods with no requests, cells: {cpu: "0", memory: "0"}, invites: [host-port]}
- {id: selector, of: workload, words: a node selector, spec: "nodeSelector: {pool: batch}", invites: [labelled]}
- {id: architecture, of: workload, words: a choice of architecture, spec: "nodeSelector: {kubernetes.io/arch: <arm64|amd64>}"}
- {id: one-zone, of: workload, words: a choice of zone, is: [uneven], spec: "nodeSelector: {topology.kubernetes.io/zone: us-east-1<a|b>}", invites: [zones]}
- {id: toleration, of: workload, words: a toleration, spec: "tolerations: [{key: dedicated, operator: Exists}]"}
- id: node-affinity
  of: workload
  words: a node affinity
  spec: |-
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: <Exists|DoesNotExist|NotIn, values: [batch]>}]}]
  invites: [labelled]
- id: either-term
  of: workload
  words: an empty term in a node affinity
  spec: |-
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{}, {matchExpressions: [{key: pool, operator: Exists}]}]
  invites: [labelled]
- id: preference
  of: workload
  words: a preferred node affinity
  spec: |-
    affinity:
      nodeAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 100, preference: {matchExpressions: [{key: pool, operator: Exists}]}}
  invites: [labelled]
- id: apart
  of: workload
  words: pods that keep apart
  is: [uneven]
  spec: |-
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: <kubernetes.io/hostname|topology.kubernetes.io/zone>, labelSelector: {matchLabels: {app: <name>}}}
  invites: [zones]
- id: together
  of: workload
  words: pods that keep together
  is: [uneven]
  spec: |-
    affinity:
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: <topology.kubernetes.io/zone|kubernetes.io/hostname>, labelSelector: {matchLabels: {app: <name>}}}
  invites: [zones]
- id: spread
  of: workload
  words: a topology spread
  weight: 2
  is: [uneven]
  spec: |-
    topologySpreadConstraints:
      - topologyKey: <topology.kubernetes.io/zone|kubernetes.io/hostname>
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: <name>}}
  invites: [zones]
- {id: host-port, of: workload, words: a host port, container: "ports: [{containerPort: 80, hostPort: 80}]"}
- id: sidecar-port
  of: workload
  words: a host port on a sidecar
  spec: "initContainers: [{name: proxy, image: proxy, restartPolicy: Always, ports: [{containerPort: 81, hostPort: 81}]}]"
- id: init-container
  of: workload
  words: an init container with requests
  spec: "initContainers: [{name: init, image: init, <restartPolicy: Always|restartPolicy: null>, resources: {requests: {cpu: <1|3500m>}}}]"
- {id: pod-level, of: workload, words: requests of the whole pod, requires: [pod-level-resources], not-beside: [wide, full, init-container], spec: "resources: {requests: {cpu: 3500m}}"}
- {id: gpu-pod, of: workload, words: a request for a GPU, requires: [gpus], limit: "nvidia.com/gpu: 1", invites: [gpus]}
- {id: dongle-pod, of: workload, words: a request for an extended resource, limit: "example.com/dongle: 1", invites: [dongles]}
- {id: scratch, of: workload, words: local storage, spec: "volumes: [{name: scratch, emptyDir: {}}]"}
- id: volume
  of: workload
  words: a volume for each pod
  weight: 0.4
  requires: [volume-topology]
  is: [uneven]
  spec: |-
    volumes:
      - name: data
        ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
  invites: [zones, daemon-set]
- id: priority
  of: workload
  words: a priority
  requires: [pod-priority]
  not-with: [priority]
  before: |-
    this object:
      """
      {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: special}, value: <1000|-10|-11>}
      """
  spec: "priorityClassName: special"
- id: budget
  of: workload
  words: a disruption budget
  weight: 2
  not-with: [loss]
  not-beside: [unscalable]
  after: |-
    this object:
      """
      apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: <name>}
      spec: {<maxUnavailable: 0|maxUnavailable: 1|minAvailable: 50%>, selector: {matchLabels: {app: <name>}}}
      """
- id: not-safe-to-evict
  of: workload
  words: pods that are not safe to evict
  requires: [eviction-annotations]
  after: |-
    the pods of <workload> are patched with:
      """
      metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
      """
- id: do-not-disrupt
  of: workload
  words: pods that must not be disrupted
  requires: [do-not-disrupt]
  not-with: [loss]
  after: |-
    the pods of <workload> are patched with:
      """
      metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}}
      """
- {id: slow-stop, of: workload, words: pods that are slow to stop, weight: 2, spec: "terminationGracePeriodSeconds: 120", after: the pods of <workload> take <90 seconds|20 seconds> to stop, patience: 10}

# Owners. A scenario with these, a DaemonSet or a volume takes six times as long, since the
# controller-manager's timers follow its clock. So they are drawn seldom, and then together.
- id: stateful-set
  of: workload
  words: a StatefulSet
  weight: 0.6
  invites: [daemon-set]
  kind: StatefulSet
  patience: 15
  object: |-
    apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: <name>}
    spec:
      replicas: <replicas>
      podManagementPolicy: <Parallel|OrderedReady>
      selector: {matchLabels: {app: <name>}}
      template:
        metadata: {labels: {app: <name>}}
        spec:
          <spec>
- id: job
  of: workload
  words: a Job
  weight: 0.4
  invites: [daemon-set]
  kind: Job
  is: [unscalable]
  patience: 10
  object: |-
    apiVersion: batch/v1
    kind: Job
    metadata: {name: <name>}
    spec:
      parallelism: <replicas>
      completions: <replicas>
      template:
        metadata: {labels: {app: <name>}}
        spec:
          restartPolicy: Never
          <spec>
  after: the pods of <workload> finish after <2 minutes|30 seconds>
- id: bare-pod
  of: workload
  words: a pod with no controller
  kind: Pod
  is: [unscalable]
  object: |-
    apiVersion: v1
    kind: Pod
    metadata: {name: <name>, labels: {app: <name>}}
    spec:
      <spec>

# The cluster and the autoscaler's settings
- id: daemon-set
  of: cluster
  words: a DaemonSet
  weight: 0.6
  before: |-
    this object:
      """
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec: {containers: [{name: agent, image: agent, resources: {requests: {cpu: <100m|600m>}}}]}
      """
- id: lone-node
  of: cluster
  words: a node outside any group
  before: |-
    nodes outside any group:
      | name  |
      | spare |
- {id: balancing, of: cluster, words: balancing, weight: 4, requires: [balancing], is: [balancing], cells: {balance-similar-node-groups: "true"}, invites: [less-memory]}
- {id: expander, of: cluster, words: another expander, weight: 2, requires: [expanders], is: [arbitrary], cells: {expander: "<most-pods|least-nodes|priority|random|priority,least-waste>"}}
- {id: node-limit, of: cluster, words: a limit on nodes, requires: [resource-limits], cells: {max-nodes-total: <4|3|6>}}
- {id: core-limit, of: cluster, words: a limit on cores, requires: [resource-limits], cells: {cores-total: "0:<16|22|30>"}}
- {id: memory-limit, of: cluster, words: a limit on memory, requires: [resource-limits], cells: {memory-total: "0:<64|100>"}}
- {id: one-at-a-time, of: cluster, words: one node in each scale-up, requires: [upstream-options], cells: {max-nodes-per-scaleup: "1"}, patience: 5}
- {id: enforced-minimum, of: cluster, words: an enforced minimum, requires: [enforce-minimum], cells: {enforce-node-group-min-size: "true"}, is: [uneven], invites: [bounds]}
- {id: scale-up-delay, of: cluster, words: a delay before a scale-up, requires: [scale-up-delays], cells: {new-pod-scale-up-delay: <1m|15s>}, patience: 5}
- {id: threshold, of: cluster, words: another utilisation threshold, requires: [utilization-thresholds], cells: {scale-down-utilization-threshold: <0.9|0.3>}}
- {id: scan-interval, of: cluster, words: another scan interval, cells: {scan-interval: <30s|1m>}, patience: 10}
- {id: no-cordon, of: cluster, words: no cordon before a removal, requires: [deletion-taints], cells: {cordon-node-before-terminating: <false|true>}}
- {id: parallel-drains, of: cluster, words: parallel drains, requires: [drain-limits], cells: {max-drain-parallelism: "3"}}
- {id: batched-deletions, of: cluster, words: batched deletions, requires: [upstream-options], cells: {node-deletion-batcher-interval: 30s}, patience: 5}
- {id: late-deletion, of: cluster, words: a delay after the taint, requires: [deletion-taints], cells: {node-delete-delay-after-taint: <45s|0s>}, patience: 5}
- {id: local-delays, of: cluster, words: delays for each group, requires: [upstream-options], cells: {scale-down-delay-type-local: "true"}}
- {id: salvo, of: cluster, words: several scale-ups in a loop, requires: [upstream-options], cells: {salvo-scale-up: "true"}}
- id: quota
  of: group
  words: a CapacityQuota
  weight: 2
  requires: [capacity-quotas]
  is: [alike, uneven]
  not-with: [quota]
  cells: {zone: us-east-1<group>}
  settings: {capacity-quotas-enabled: "true"}
  invites: [balancing, zones]
  before: |-
    these objects:
      """
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: capacityquotas.autoscaling.x-k8s.io}
      spec:
        group: autoscaling.x-k8s.io
        scope: Cluster
        names: {kind: CapacityQuota, plural: capacityquotas}
        versions:
          - {name: v1alpha1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
          - {name: v1beta1, served: true, storage: false, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
      ---
      apiVersion: autoscaling.x-k8s.io/v1alpha1
      kind: CapacityQuota
      metadata: {name: zone}
      spec:
        selector: {matchLabels: {topology.kubernetes.io/zone: us-east-1<group>}}
        limits: {resources: {nodes: "<2|1|3>"}}
      """

# What happens to the groups and their machines
- {id: restart, of: event, words: a restart, weight: 3, is: [restart], steps: the autoscaler restarts, patience: 5}
- {id: bounds, of: event, words: new bounds, weight: 2, is: [loss], steps: the bounds of "<group>" are changed to <2 and 6|3 and 6|1 and 1|1 and 6>, patience: 5}
- id: launch-trouble
  of: event
  words: launches that fail for a while
  weight: 3
  not-beside: [launch]
  is: [launch]
  steps: new nodes of "<group>" <never join|never launch|fail to launch|fail after 30 seconds>
  cure: new nodes of "<group>" take 1 minute to join
  patience: 45
- {id: dead-node, of: event, words: a node that dies, is: [needs-node, loss], not-with: [loss], steps: 1 node of "<group>" dies, patience: 35}
- {id: lost-machine, of: event, words: a machine that fails, is: [needs-node, loss], not-with: [loss], steps: 1 machine of "<group>" fails, patience: 35}
- id: unready
  of: event
  words: nodes that stay unready
  weight: 2
  requires: [unready-nodes]
  is: [needs-node, loss, early]
  not-with: [loss, restart]
  steps: the nodes of "<group>" become unready
- id: flapping
  of: event
  words: nodes that are unready for a while
  is: [needs-node, loss]
  not-with: [loss]
  steps: |-
    the nodes of "<group>" become unready
    <1 minute passes|6 minutes pass>
    the nodes of "<group>" become ready
  patience: 20
- id: undeletable
  of: event
  words: machines that are slow to go
  steps: machines of "<group>" cannot be deleted
  cure: machines of "<group>" can be deleted again
  patience: 20

# What happens to the API server
- id: failed-write
  of: event
  words: writes that fail
  weight: 3
  requires: [api-failures]
  steps: the API server <refuses|throttles|reports a conflict on> the next <write|2 writes> of the autoscaler<| to nodes| to custom resources>
  patience: 25
- id: failing-writes
  of: event
  words: writes that fail for a while
  weight: 2
  requires: [api-failures]
  steps: the API server <refuses|reports a conflict on> every <write of the autoscaler to custom resources|write of the autoscaler to nodes|eviction of the autoscaler>
  cure: the API server answers the autoscaler again
  patience: 45
- id: failed-read
  of: event
  words: reads that fail
  requires: [api-failures]
  not-with: [restart]
  steps: the API server <refuses|throttles> the next <read|3 reads> of the autoscaler
  patience: 15
- id: lost-reply
  of: event
  words: a lost reply
  weight: 4
  requires: [api-failures]
  steps: the API server loses its reply to the next <write|2 writes|3 writes> of the autoscaler<| to nodes| to custom resources>
  patience: 45
- id: kill
  of: event
  words: a kill after a write
  weight: 4
  requires: [api-failures]
  is: [restart]
  steps: the autoscaler is killed after its next <write|2 writes|3 writes|4 writes|6 writes><| to custom resources>
  patience: 10
- id: late-watch
  of: event
  words: a late watch
  weight: 3
  requires: [api-failures]
  not-with: [restart]
  steps: the watches of the autoscaler<| on pods| on nodes| on custom resources> are delayed for <30 seconds|2 minutes>
  patience: 20
- {id: expired-watch, of: event, words: expired watches, requires: [api-failures], not-with: [restart], steps: the watches of the autoscaler expire}
- id: outage
  of: event
  words: an outage of the API server
  weight: 2
  requires: [api-failures]
  not-with: [restart]
  steps: the API server is away from the autoscaler for <30 seconds|2 minutes>
  patience: 20
