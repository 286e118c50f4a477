# What generated scenarios may also have on Cluster API.

- {id: other-kind, of: group, words: another kind of group, weight: 4, is: [own-table], cells: {kind: MachineSet}}
- {id: older-version, of: group, words: the older API version, is: [own-table, alike], cells: {version: v1beta1}}
- id: waiting-machines
  of: group
  words: Machines that report a passing error
  weight: 4
  is: [own-table]
  not-beside: [launch]
  cells: {version: <v1beta1|v1beta2>}
  before: new Cluster API machines of "<group>" report "No host is free" until they have a server
  invites: [slow-join]
- id: template-label
  of: group
  words: a label on the Machine template
  weight: 4
  not-beside: [other-kind, needs-node]
  not-with: [template-label]
  is: [starts-empty]
  invites: [template-selector]
  before: |-
    MachineDeployment "<group>" is patched with:
      """
      spec: {template: {metadata: {labels: {node.cluster.x-k8s.io/pool: batch}}}}
      """
- {id: template-selector, of: workload, words: a selector for that label, weight: 0, spec: "nodeSelector: {node.cluster.x-k8s.io/pool: batch}"}
