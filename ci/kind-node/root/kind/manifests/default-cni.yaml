# The network is a static file. This idle agent asks for what a real one does, on every node.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network-agent, namespace: kube-system}
spec:
  selector: {matchLabels: {app: network-agent}}
  template:
    metadata: {labels: {app: network-agent}}
    spec:
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - {name: agent, image: "PAUSE_IMAGE", resources: {requests: {cpu: 100m, memory: 50Mi}}}
