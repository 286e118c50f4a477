# The same image, deployed in the cluster.
apiVersion: plimsoll.dev/v1
kind: Subject
extends: upstream-autoscaler
implementation: {organization: Plimsoll, project: deployed, version: current}
manifests: [deployment.yaml]
autoscaler:
  deployment: kube-system/autoscaler
  image: plimsoll-subject
  latency: 0s
  fixedTimers: []
