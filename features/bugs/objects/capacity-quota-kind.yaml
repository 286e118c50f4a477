# The kind alone, with no rules for its fields.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: capacityquotas.autoscaling.x-k8s.io}
spec:
  group: autoscaling.x-k8s.io
  scope: Cluster
  names: {kind: CapacityQuota, plural: capacityquotas}
  versions:
    # Builds after 1.36 read only this version, and 1.36 reads only the next.
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - name: v1alpha1
      served: true
      storage: false
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
