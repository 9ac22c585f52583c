image:
  # Build it from the Dockerfile, or take the one that a release names.
  repository: perennial
  # Default: the chart's appVersion.
  tag: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

# One leads, and the others stand by.
replicas: 2

# Serves only the release's namespace, with Roles alone: no ClusterIssuers, Bundles or injection.
singleNamespace: false

# The CRDs stay when the release is uninstalled. Switch this off for a second release, or to apply them yourself.
crds: true

# Each feature brings its own permissions, and takes them along when it is off.
bundles: true
injection: true
ingressAnnotations: true
# Lets the operator patch every Deployment, StatefulSet and DaemonSet.
restarts: false
# Lets it look up Services and their Pods, for spec.probes.
probes: true
# Lets probes connect to any address but a link-local one, for whoever may write a Certificate.
probeAddresses: false
# Lets it make Services and routes, to answer ACME's HTTP-01 challenges.
http01: false
# The API groups of the DNS-01 webhook solvers that it may call, as in "acme.example.com".
dns01Webhooks: []

certManager:
  # Serves cert-manager.io/v1 objects too.
  serve: false
  # For a cluster that does not have cert-manager's own. Without this, Helm adds them only if it can see that none are there.
  crds: false
  # Admission for its kinds. Default: on with "serve", except under singleNamespace or rbac.create=false.
  webhook: null
  # Where cert-manager keeps its Leases.
  leaseNamespace: kube-system
  # The external issuers whose requests Perennial approves, as in "awspcaclusterissuers.awspca.cert-manager.io/*". This also
  # lets Certificates of perennial.dev use them without "serve".
  approveSignerNames: []

trustManager:
  # Serves trust.cert-manager.io/v1alpha1 Bundles too.
  serve: false
  # As certManager.crds.
  crds: false
  # Where their sources are, and trust-manager's Lease.
  namespace: cert-manager

# Where the Secrets of ClusterIssuers are. Default: the release's namespace. cert-manager's ClusterIssuers keep theirs in
# "cert-manager", unless this is set.
clusterResourceNamespace: ''

rbac:
  create: true
  # Adds our kinds to the built-in roles view, edit and admin.
  aggregate: true
  # The service accounts that issuers may get tokens for, each as {namespace, name}.
  tokensFor: []

serviceAccount:
  create: true
  # Default: the release's name.
  name: ''
  annotations: {}

monitoring:
  # These two need the Prometheus operator.
  podMonitor: false
  alerts: false
  # A ConfigMap with the label that Grafana's sidecar looks for.
  dashboard: false
  labels: {}

# More flags for "perennial run".
extraArgs: []
env: []
podLabels: {}
podAnnotations: {}
# Set it to null where the platform chooses, as on OpenShift.
runAsUser: 65532
resources:
  requests: { cpu: 50m, memory: 128Mi }
  limits: { memory: 512Mi }
priorityClassName: ''
nodeSelector: {}
tolerations: []
affinity: {}
