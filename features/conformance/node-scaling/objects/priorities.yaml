apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: expendable}
value: -11
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: least}
value: -10
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: important}
value: 1000
