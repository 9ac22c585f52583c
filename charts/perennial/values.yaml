image:
  # Build it from the Dockerfile, or take the one that a release names.
  repository: perennial
  # Default: the chart's appVersion.
  tag: ''
  # As in "sha256:...". It decides what runs, whatever the tag.
  digest: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

# One leads, and the others stand by.
replicas: 2

# Serves only the release's namespace, with Roles alone: no ClusterIssuers, Bundles or injection.
singleNamespace: false

# The CRDs stay when the release is uninstalled. Those that you applied by hand stay yours to upgrade. Switch this off for a
# second release.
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
# Signs PodCertificateRequests and keeps ClusterTrustBundles, for the signers perennial.dev/*.
podCertificates: false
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

# The proxy for calls to the outside, as in "http://proxy.example.com:3128".
proxy:
  https: ''
  http: ''
  # A list, or names separated by commas.
  noProxy: ''
  # For a URL with a password: a Secret in the release's namespace, with the keys HTTPS_PROXY, HTTP_PROXY or NO_PROXY. The
  # values above win over it.
  secretName: ''

# Roots to trust beside the public ones, such as that of a proxy that inspects TLS. Give pem or configMapName.
extraRoots:
  pem: ''
  # In the release's namespace. Restart the Pods after you change it.
  configMapName: ''
  key: ca.crt

# For a cluster whose API server cannot reach Pods, and so not the webhook. Each replica then needs a node of its own, and the
# namespace the Pod Security level "privileged".
hostNetwork: false
ports:
  metrics: 9402
  http01: 8089
  # Default: 10250, or 10270 with hostNetwork.
  webhook: null

networkPolicy:
  # Lets in only what goes to the ports that are in use.
  enabled: false
  # Who may connect to each, as the "from" of a NetworkPolicy. Default: anyone.
  metricsFrom: []
  http01From: []
  webhookFrom: []
  # Rules of a NetworkPolicy. With any, nothing else gets out, so include the API server and DNS.
  egress: []

# More flags for "perennial run".
extraArgs: []
env: []
extraVolumes: []
extraVolumeMounts: []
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
