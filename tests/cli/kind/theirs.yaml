# Its pods have the label that a scenario's deployment "web" selects.
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: web, owner: them}}
  template:
    metadata: {labels: {app: web, owner: them}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: app, image: "IMAGE"}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: sensor}
spec:
  selector: {matchLabels: {app: sensor}}
  template:
    metadata: {labels: {app: sensor}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: app, image: "IMAGE", resources: {requests: {cpu: 200m}}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prices}
data: {tea: "3"}
