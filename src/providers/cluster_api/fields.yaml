# The fields of Cluster API's kinds in both versions, in the notation of k8s/crds/passive-fields.yaml.

Machine:
  spec: &machine-spec
    bootstrap:
      configRef: &reference
        {apiGroup: string, apiVersion: string, fieldPath: string, kind: string, name: string,
         namespace: string, resourceVersion: string, uid: string}
      dataSecretName: string
    clusterName: string
    deletion:
      {nodeDeletionTimeoutSeconds: integer, nodeDrainTimeoutSeconds: integer,
       nodeVolumeDetachTimeoutSeconds: integer}
    failureDomain: string
    infrastructureRef: *reference
    minReadySeconds: integer
    nodeDeletionTimeout: string
    nodeDrainTimeout: string
    nodeVolumeDetachTimeout: string
    providerID: string
    readinessGates: [{conditionType: string, polarity: string}]
    taints:
      - {key: string, value: string, effect: NoSchedule|PreferNoSchedule|NoExecute,
         propagation: Always|OnInitialization}
    version: string
  status: object

MachineSet:
  spec:
    clusterName: string
    deletePolicy: &order Random|Newest|Oldest
    deletion: {order: *order}
    machineNaming: &naming {template: string}
    machineNamingStrategy: *naming
    minReadySeconds: integer
    replicas: count
    selector: &selector
      matchExpressions: [{key: string, operator: string, values: [string]}]
      matchLabels: strings
    template: &template
      metadata: {annotations: strings, labels: strings}
      spec: *machine-spec
  status: object

MachineDeployment:
  spec:
    clusterName: string
    deletion: {order: *order}
    machineNaming: *naming
    machineNamingStrategy: *naming
    minReadySeconds: integer
    paused: boolean
    progressDeadlineSeconds: integer
    remediation: &remediation {maxInFlight: int-or-string}
    replicas: count
    revisionHistoryLimit: integer
    rollout:
      after: string
      strategy:
        rollingUpdate: {maxSurge: int-or-string, maxUnavailable: int-or-string}
        type: &strategy RollingUpdate|OnDelete
    rolloutAfter: string
    selector: *selector
    strategy:
      remediation: *remediation
      rollingUpdate: {deletePolicy: *order, maxSurge: int-or-string, maxUnavailable: int-or-string}
      type: *strategy
    template: *template
  status: object

MachinePool:
  spec:
    clusterName: string
    failureDomains: [string]
    minReadySeconds: integer
    providerIDList: [string]
    replicas: count
    template: *template
  status: object
