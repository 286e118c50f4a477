# Claims one device on each node that has the label.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      priorityClassName: system-node-critical
      nodeSelector: {devices: "yes"}
      containers: [{name: agent, image: agent}]
      resourceClaims: [{name: gpu, resourceClaimTemplateName: one}]
