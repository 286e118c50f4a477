# Takes half of a 4-CPU node. Its priority gets it a place on a new node before pending pods do.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      priorityClassName: system-node-critical
      containers:
        - {name: agent, image: agent, resources: {requests: {cpu: 2}}}
