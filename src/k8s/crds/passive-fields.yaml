# The fields that the real CRDs have beyond those of our Rust types. The cluster stores them, and
# nothing acts on them or reports them.
#
# A type is `string`, `integer`, `number`, `boolean`, `count` (an integer from 0), `int-or-string`,
# `strings` (a map of them), `object` (with any content), choices between bars, a list of one type,
# or a mapping of fields. Choices that begin with a bar are added to those of a field that the Rust
# type has.

Machine:
  spec: &machine-spec
    authoritativeAPI: &authority MachineAPI|ClusterAPI
    metadata: &template-metadata
      creationTimestamp: string
      generateName: string
      name: string
      namespace: string
      ownerReferences:
        - {apiVersion: string, kind: string, name: string, uid: string, controller: boolean,
           blockOwnerDeletion: boolean}
  status:
    addresses: [{address: string, type: string}]
    authoritativeAPI: string
    conditions: &machine-conditions
      - {type: string, status: string, reason: string, message: string, severity: string,
         lastTransitionTime: string}
    lastOperation: {description: string, lastUpdated: string, state: string, type: string}
    lastUpdated: string
    providerStatus: object
    synchronizedAPI: string
    synchronizedGeneration: integer

MachineSet:
  spec:
    authoritativeAPI: *authority
    minReadySeconds: integer
    template: {metadata: *template-metadata, spec: *machine-spec}
  status:
    authoritativeAPI: string
    conditions: *machine-conditions
    errorMessage: string
    errorReason: string
    fullyLabeledReplicas: integer
    synchronizedAPI: string
    synchronizedGeneration: integer

BareMetalHost:
  spec:
    architecture: string
    automatedCleaningMode: metadata|disabled
    bootMode: UEFI|UEFISecureBoot|legacy
    description: string
    disablePowerOff: boolean
    firmware: &firmware
      simultaneousMultithreadingEnabled: boolean
      sriovEnabled: boolean
      virtualizationEnabled: boolean
    hardwareProfile: string
    image: {checksum: string, checksumType: string, format: string, ociAuthSecretName: string}
    metaData: &reference {name: string, namespace: string}
    networkData: *reference
    networkInterfaces:
      - name: string
        macAddress: string
        hostNetworkAttachment: *reference
        switchPort: {portID: string, switchID: string}
    preprovisioningNetworkDataName: string
    rootDeviceHints: &disk-hints
      {deviceName: string, hctl: string, minSizeGigabytes: integer, model: string,
       rotational: boolean, serialNumber: string, vendor: string, wwn: string,
       wwnVendorExtension: string, wwnWithExtension: string}
    raid: &raid
      hardwareRAIDVolumes:
        - {controller: string, level: string, name: string, numberOfPhysicalDisks: integer,
           physicalDisks: [string], rotational: boolean, sizeGibibytes: integer}
      softwareRAIDVolumes:
        - {level: string, physicalDisks: [*disk-hints], rootVolume: boolean, sizeGibibytes: integer}
    taints: [{key: string, value: string, effect: string, timeAdded: string}]
    userData: *reference
  status:
    conditions:
      - {type: string, status: string, reason: string, message: string, lastTransitionTime: string,
         observedGeneration: integer}
    errorType: "|provisioned registration error|preparation error|servicing error"
    goodCredentials: &credentials {credentials: *reference, credentialsVersion: string}
    triedCredentials: *credentials
    hardware:
      cpu: {arch: string, clockMegahertz: number, count: integer, flags: [string], model: string}
      firmware: {bios: {date: string, vendor: string, version: string}}
      hostname: string
      nics:
        - {ip: string, mac: string, model: string, name: string, pciAddress: string, pxe: boolean,
           speedGbps: integer, vlanId: integer, vlans: [{id: integer, name: string}],
           lldp: {portID: string, switchID: string, switchSystemName: string}}
      ramMebibytes: integer
      storage:
        - {alternateNames: [string], hctl: string, model: string, name: string, rotational: boolean,
           serialNumber: string, sizeBytes: integer, type: string, vendor: string, wwn: string,
           wwnVendorExtension: string, wwnWithExtension: string}
      systemVendor: {manufacturer: string, productName: string, serialNumber: string}
    hardwareProfile: string
    lastAttemptedImage: &image
      {url: string, checksum: string, checksumType: string, format: string,
       ociAuthSecretName: string}
    lastUpdated: string
    operationHistory:
      register: &period {start: string, end: string}
      inspect: *period
      provision: *period
      deprovision: *period
    provisioning:
      ID: string
      bootMode: string
      customDeploy: {method: string}
      firmware: *firmware
      image: *image
      raid: *raid
      rootDeviceHints: *disk-hints
      # The empty state is that of a new host, and the two others are those of older operators.
      state: "||ready|match profile"

ClusterAutoscaler:
  status: {}
