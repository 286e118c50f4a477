apiVersion: v1
kind: ServiceAccount
metadata: {name: autoscaler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: plimsoll-autoscaler}
rules:
  - {apiGroups: ["", apps, batch, policy, resource.k8s.io, storage.k8s.io], resources: ["*"], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes, events, configmaps, pods/eviction], verbs: [create, patch, update]}
  - {apiGroups: [machine.openshift.io], resources: ["*"], verbs: [get, list, watch, patch, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: plimsoll-autoscaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plimsoll-autoscaler}
subjects: [{kind: ServiceAccount, name: autoscaler, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: autoscaler, namespace: kube-system}
spec:
  selector: {matchLabels: {app: autoscaler}}
  template:
    metadata: {labels: {app: autoscaler}}
    spec:
      serviceAccountName: autoscaler
      containers: [{name: autoscaler, image: autoscaler}]
