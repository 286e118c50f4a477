# A made-up MachineSet, in the form that `oc get machineset -o yaml` prints.
apiVersion: v1
kind: List
metadata: {resourceVersion: ""}
items:
  - apiVersion: machine.openshift.io/v1beta1
    kind: MachineSet
    metadata:
      name: shop-x7k2p-memory-eu-west-1b
      namespace: openshift-machine-api
      creationTimestamp: "2025-03-04T09:10:11Z"
      generation: 3
      resourceVersion: "48213"
      uid: 0d0c9a52-6b1e-4f0e-9f55-3f1f4f6f0a11
      labels: {machine.openshift.io/cluster-api-cluster: shop-x7k2p}
    spec:
      authoritativeAPI: MachineAPI
      minReadySeconds: 0
      replicas: 1
      selector:
        matchLabels: {machine.openshift.io/cluster-api-machineset: shop-x7k2p-memory-eu-west-1b}
      template:
        metadata:
          labels: {machine.openshift.io/cluster-api-machineset: shop-x7k2p-memory-eu-west-1b}
        spec:
          authoritativeAPI: MachineAPI
          lifecycleHooks: {}
          metadata: {}
          providerSpec:
            value:
              apiVersion: machine.openshift.io/v1beta1
              kind: AWSMachineProviderConfig
              metadata: {creationTimestamp: null}
              instanceType: r5.2xlarge
              placement: {availabilityZone: eu-west-1b, region: eu-west-1}
              userDataSecret: {name: worker-user-data}
    status:
      authoritativeAPI: MachineAPI
      availableReplicas: 1
      conditions:
        - lastTransitionTime: "2025-03-04T09:10:12Z"
          reason: AuthoritativeAPIMachineAPI
          severity: Info
          status: "False"
          type: Paused
      fullyLabeledReplicas: 1
      observedGeneration: 3
      readyReplicas: 1
      replicas: 1
