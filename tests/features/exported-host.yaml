# A made-up host, in the form that `oc get baremetalhost -o yaml` prints, but with no BMC.
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: rack1-u7
  namespace: openshift-machine-api
  finalizers: [baremetalhost.metal3.io]
  annotations: {inspect.metal3.io: disabled}
spec:
  architecture: x86_64
  automatedCleaningMode: disabled
  bootMACAddress: "02:00:00:00:00:02"
  bootMode: UEFI
  customDeploy: {method: install_coreos}
  hardwareProfile: unknown
  online: true
  preprovisioningNetworkDataName: rack1-u7-net
  rootDeviceHints: {deviceName: /dev/sda}
  userData: {name: worker-user-data, namespace: openshift-machine-api}
status:
  errorCount: 0
  errorMessage: ""
  goodCredentials: {credentials: {name: rack1-u7-bmc}, credentialsVersion: "912"}
  hardware:
    cpu: {arch: x86_64, clockMegahertz: 2893.2, count: 64, flags: [avx, sse2]}
    nics: [{mac: "02:00:00:00:00:02", name: eno1, pxe: true}]
    ramMebibytes: 262144
    storage: [{name: /dev/sda, sizeBytes: 960197124096, type: SSD}]
  lastUpdated: "2025-03-04T09:40:00Z"
  operationHistory:
    deprovision: {end: null, start: null}
    provision: {end: "2025-03-04T09:40:00Z", start: "2025-03-04T09:30:00Z"}
  operationalStatus: OK
  poweredOn: true
  provisioning:
    ID: 6f1d7c0e-2f6b-4b53-8a55-0c3a9e7d4b21
    image: {url: ""}
    raid: {hardwareRAIDVolumes: null, softwareRAIDVolumes: []}
    state: ready
