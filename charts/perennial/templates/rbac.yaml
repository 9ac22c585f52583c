{{- define "perennial.rules" }}
{{- $wide := not .Values.singleNamespace }}
{{- $clusterIssuers := ternary ", clusterissuers" "" $wide }}
{{- $clusterStatus := ternary ", clusterissuers/status" "" $wide }}
- { apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, patch, delete] }
- { apiGroups: [""], resources: [events], verbs: [create, patch, list] }
- apiGroups: [perennial.dev]
  resources: [certificates, issuers, certificatetrees, keyproviders{{ $clusterIssuers }}]
  verbs: [get, list, watch]
- apiGroups: [perennial.dev]
  resources: [certificates, issuers{{ $clusterIssuers }}, certificates/status, issuers/status, certificatetrees/status, keyproviders/status{{ $clusterStatus }}]
  verbs: [patch]
# Revoking on delete must not hold up a namespace that is being deleted.
- { apiGroups: [""], resources: [namespaces], verbs: [get] }
# A tree makes these.
- { apiGroups: [perennial.dev], resources: [certificates, issuers], verbs: [create, delete] }
{{- if and $wide .Values.bundles }}
# bundles
- { apiGroups: [perennial.dev], resources: [bundles], verbs: [get, list, watch] }
- { apiGroups: [perennial.dev], resources: [bundles/status], verbs: [patch] }
{{- end }}
{{- if (.Values.trustManager).serve }}
{{- if not $wide }}{{ fail "trustManager.serve is cluster-wide. Switch it or singleNamespace off." }}{{ end }}
# trustManager.serve
- { apiGroups: [trust.cert-manager.io], resources: [bundles], verbs: [get, list, watch] }
- { apiGroups: [trust.cert-manager.io], resources: [bundles/status], verbs: [patch] }
- { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [trust-manager-leader-election], verbs: [get, list, watch] }
{{- end }}
{{- if and $wide (or .Values.bundles (.Values.trustManager).serve) }}
- { apiGroups: [""], resources: [namespaces], verbs: [list, watch] }
- { apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch, delete] }
{{- end }}
{{- if and $wide .Values.injection }}
# injection
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  verbs: [get, list, watch, patch]
- { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch, patch] }
- { apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [get, list, watch, patch] }
{{- end }}
{{- if .Values.ingressAnnotations }}
# ingressAnnotations
- { apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, watch] }
- { apiGroups: [gateway.networking.k8s.io], resources: [gateways, listenersets], verbs: [get, list, watch] }
{{- end }}
{{- if .Values.restarts }}
# restarts
- { apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, watch, patch] }
{{- end }}
{{- if .Values.probes }}
# probes
- { apiGroups: [""], resources: [services, pods], verbs: [get] }
- { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list] }
{{- end }}
{{- if .Values.podCertificates }}
{{- if not $wide }}{{ fail "podCertificates is cluster-wide. Switch it or singleNamespace off." }}{{ end }}
# podCertificates
- { apiGroups: [certificates.k8s.io], resources: [podcertificaterequests], verbs: [get, list, watch] }
- { apiGroups: [certificates.k8s.io], resources: [podcertificaterequests/status], verbs: [patch] }
- { apiGroups: [certificates.k8s.io], resources: [clustertrustbundles], verbs: [get, list, watch, create, patch] }
- { apiGroups: [certificates.k8s.io], resources: [signers], resourceNames: [perennial.dev/*], verbs: [sign, attest] }
{{- end }}
{{- if .Values.http01 }}
# http01
- { apiGroups: [""], resources: [services], verbs: [get, create, delete] }
- { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, create, delete] }
- { apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, create, patch, delete] }
- { apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [get, create, delete] }
{{- end }}
{{- if .Values.certManager.serve }}
# certManager.serve
- apiGroups: [cert-manager.io]
  resources: [certificates, issuers, certificaterequests{{ $clusterIssuers }}]
  verbs: [get, list, watch]
- apiGroups: [cert-manager.io]
  resources: [issuers{{ $clusterIssuers }}, certificates/status, issuers/status, certificaterequests/status{{ $clusterStatus }}]
  verbs: [patch]
{{- if .Values.ingressAnnotations }}
- { apiGroups: [cert-manager.io], resources: [certificates], verbs: [create, patch, delete] }
{{- end }}
# While cert-manager's webhook is still there, it asks for this of whoever approves a request.
- apiGroups: [cert-manager.io]
  resources: [signers]
  resourceNames: [issuers.cert-manager.io/*, clusterissuers.cert-manager.io/*, issuers.perennial.dev/*, clusterissuers.perennial.dev/*]
  verbs: [approve]
- { apiGroups: [cert-manager.io], resources: [certificaterequests], verbs: [create, delete] }
{{- if $wide }}
- { apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [get, list, watch] }
- { apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests/status], verbs: [patch] }
- apiGroups: [certificates.k8s.io]
  resources: [signers]
  resourceNames: [issuers.cert-manager.io/*, clusterissuers.cert-manager.io/*]
  verbs: [sign]
- { apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create] }
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [cert-manager-controller, cert-manager-cainjector-leader-election]
  verbs: [get, list, watch]
{{- end }}
{{- end }}
{{- with .Values.certManager.approveSignerNames }}
# certManager.approveSignerNames
- { apiGroups: [cert-manager.io], resources: [signers], resourceNames: {{ toJson . }}, verbs: [approve] }
- { apiGroups: [cert-manager.io], resources: [certificaterequests], verbs: [get, list, watch, create, delete] }
- { apiGroups: [cert-manager.io], resources: [certificaterequests/status], verbs: [patch] }
{{- end }}
{{- if include "perennial.webhook" . }}
# certManager.webhook
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  verbs: [get, list, watch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  resourceNames: [{{ .Release.Name }}-requests, {{ .Release.Name }}-checks]
  verbs: [patch]
{{- end }}
{{- end }}

{{- define "perennial.leaseRules" }}
- { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
- { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [perennial], verbs: [get, patch] }
{{- end }}

{{- if .Values.rbac.create }}
{{- include "perennial.grant" (list . "operator" (ternary .Release.Namespace "" .Values.singleNamespace) (include "perennial.rules" .)) }}
{{- include "perennial.grant" (list . "lease" (include "perennial.home" .) (include "perennial.leaseRules" .)) }}
{{- if .Values.certManager.serve }}
{{- $rule := "- { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch] }" }}
{{- include "perennial.grant" (list . (printf "%s-standby" .Release.Namespace) .Values.certManager.leaseNamespace $rule) }}
{{- end }}
{{- with .Values.dns01Webhooks }}
{{- /* A solver is called cluster-wide, whichever namespace is served. */}}
{{- $rule := printf "- { apiGroups: %s, resources: [\"*\"], verbs: [create] }" (toJson .) }}
{{- include "perennial.grant" (list $ (printf "%s-solvers" $.Release.Namespace) "" $rule) }}
{{- end }}
{{- range .Values.rbac.tokensFor }}
{{- $rule := printf "- { apiGroups: [\"\"], resources: [serviceaccounts/token], resourceNames: [%q], verbs: [create] }" .name }}
{{- include "perennial.grant" (list $ (printf "token-%s" .name) .namespace $rule) }}
{{- end }}
{{- end }}
