# What generated scenarios may also have on auto scaling groups.

- id: no-template-tags
  of: group
  words: a group with no template tags
  weight: 6
  is: [own-table]
  not-beside: [large, tiny, less-memory, labelled, tainted, arm, gpus, late-gpus, dongles, few-pods, reserved]
  cells: {tags: k8s.io/cluster-autoscaler/enabled=true}
- id: unknown-type
  of: group
  words: an instance type that EC2 does not know
  weight: 4
  is: [own-table, broken]
  not-with: [broken]
  not-beside: [large, tiny, less-memory, labelled, tainted, arm, gpus, late-gpus, dongles, few-pods, reserved]
  cells: {instance type: z9.unheard, tags: k8s.io/cluster-autoscaler/enabled=true}
- {id: launch-kind, of: group, words: another kind of launch, is: [own-table, alike], cells: {launch: <configuration|mixed types>}}
- id: ebs-volume
  of: workload
  words: an EBS volume
  weight: 4
  requires: [volume-topology]
  is: [uneven]
  not-with: [ebs-volume]
  invites: [zones, no-template-tags]
  before: |-
    these objects:
      """
      apiVersion: v1
      kind: PersistentVolume
      metadata: {name: data}
      spec:
        capacity: {storage: 1Gi}
        accessModes: [ReadWriteOnce]
        csi: {driver: ebs.csi.aws.com, volumeHandle: vol-1}
        claimRef: {namespace: default, name: data}
        nodeAffinity:
          required:
            nodeSelectorTerms:
              - matchExpressions: [{key: topology.ebs.csi.aws.com/zone, operator: In, values: [us-east-1<a|b>]}]
      ---
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
      spec: {volumeName: data, storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      """
  spec: "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
- id: many-groups
  of: cluster
  words: very many groups
  cells: {nodes: "0:0:idle-{1..120}", scan-interval: 1m}
  patience: 10
  before: |-
    AWS auto scaling groups:
      | name          | size | min | max |
      | idle-{1..120} | 0    | 0   | 0   |
- id: no-capacity
  of: group
  words: a group with no capacity
  weight: 6
  requires: [backoff]
  is: [broken, launch]
  not-with: [broken]
  before: AWS has no capacity for "<group>"
  invites: [lost-machine, bounds]
# Capacity never comes right after a read of the groups. AWS has no conditional resize, so no
# autoscaler could help it if that read were the last before a write.
- id: scarce-capacity
  of: event
  words: capacity that comes and goes
  weight: 6
  is: [launch]
  not-beside: [launch]
  steps: |-
    AWS has no capacity for "<group>"
    AWS has capacity for only 1 more instance of "<group>"< after its next DescribeScalingActivities call|>
  cure: AWS has enough capacity for "<group>" again
  patience: 45
- id: failed-calls
  of: event
  words: calls that AWS fails
  weight: 6
  steps: AWS throttles the next <2|3> <SetDesiredCapacity|TerminateInstanceInAutoScalingGroup|DescribeAutoScalingGroups> calls
  not-with: [restart]
  patience: 45
- id: failing-calls
  of: event
  words: calls that AWS fails for a while
  weight: 4
  not-with: [failed-calls]
  steps: AWS fails every <SetDesiredCapacity|TerminateInstanceInAutoScalingGroup> call with <AccessDenied|InternalFailure>
  cure: AWS answers <SetDesiredCapacity|TerminateInstanceInAutoScalingGroup> calls again
  patience: 45
- {id: vanished, of: event, words: an instance that vanishes, is: [needs-node, loss], not-with: [loss], steps: an instance of "<group>" vanishes, patience: 10}
- {id: hook, of: group, words: a lifecycle hook, is: [alike], before: a <launch|termination> hook on "<group>" that continues after 2 minutes, patience: 10}
