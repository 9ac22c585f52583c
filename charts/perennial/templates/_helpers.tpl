{{/*
"helm upgrade --reuse-values" leaves out the defaults of values that the installed release did not have. So every template
has to work without those, as in (.Values.proxy).https.
*/}}

{{- define "perennial.selector" -}}
app.kubernetes.io/name: perennial
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "perennial.metadata" -}}
name: {{ .Release.Name }}
namespace: {{ .Release.Namespace }}
labels:
  {{- include "perennial.selector" . | nindent 2 }}
{{- end }}

{{- define "perennial.account" -}}
{{ .Values.serviceAccount.name | default .Release.Name }}
{{- end }}

{{- define "perennial.image" -}}
{{- $image := .Values.image }}
{{- if $image.digest -}}
{{ $image.repository }}{{ with $image.tag }}:{{ . }}{{ end }}@{{ $image.digest }}
{{- else -}}
{{ $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end }}
{{- end }}

{{/* The ports that the operator listens on, as YAML, by name. On a node's own network, 10250 is the kubelet's. */}}
{{- define "perennial.ports" -}}
{{- $given := .Values.ports | default dict }}
{{- $ports := dict "metrics" (int ($given.metrics | default 9402)) }}
{{- if .Values.http01 }}{{ $_ := set $ports "http01" (int ($given.http01 | default 8089)) }}{{ end }}
{{- if include "perennial.webhook" . }}
{{- $_ := set $ports "webhook" (int ($given.webhook | default (ternary 10270 10250 (eq true (.Values.hostNetwork | default false))))) }}
{{- end }}
{{- if ne (len $ports) (len (uniq (values $ports))) }}{{ fail (printf "Two of the ports %s are the same. Change one under \"ports\"." (toJson $ports)) }}{{ end }}
{{- if and .Values.hostNetwork (has 10250 (values $ports)) }}{{ fail "With hostNetwork, port 10250 is the kubelet's. Choose another under \"ports\"." }}{{ end }}
{{- toYaml $ports }}
{{- end }}

{{/* Where the Secrets of ClusterIssuers are, and the Lease. */}}
{{- define "perennial.home" -}}
{{ ternary .Release.Namespace (.Values.clusterResourceNamespace | default .Release.Namespace) .Values.singleNamespace }}
{{- end }}

{{/* A role and its binding, from the list (root, suffix, namespace, rules). With no namespace, they are cluster-wide. */}}
{{- define "perennial.grant" }}
{{- $root := index . 0 }}
{{- $namespace := index . 2 }}
{{- $kind := ternary "Role" "ClusterRole" (ne $namespace "") }}
{{- $metadata := dict "name" (printf "%s-%s" $root.Release.Name (index . 1)) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- index . 3 | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $metadata.name | quote }} }
subjects:
  - { kind: ServiceAccount, name: {{ include "perennial.account" $root | quote }}, namespace: {{ $root.Release.Namespace | quote }} }
{{- end }}

{{/* Not empty if admission for cert-manager's kinds is on. */}}
{{- define "perennial.webhook" -}}
{{- $asked := .Values.certManager.webhook }}
{{- if and (kindIs "bool" $asked) $asked .Values.singleNamespace }}{{ fail "certManager.webhook is cluster-wide. Switch it or singleNamespace off." }}{{ end }}
{{- if and .Values.certManager.serve (not .Values.singleNamespace) (ternary $asked .Values.rbac.create (kindIs "bool" $asked)) }}on{{ end }}
{{- end }}
