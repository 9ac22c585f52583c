{{- if (.Values.networkPolicy).enabled }}
{{- if .Values.hostNetwork }}{{ fail "A NetworkPolicy does not apply to Pods with hostNetwork. Switch networkPolicy.enabled off, and use the node's firewall." }}{{ end }}
{{- $policy := .Values.networkPolicy }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "perennial.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "perennial.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    {{- range $name, $port := include "perennial.ports" . | fromYaml }}
    - ports: [{ protocol: TCP, port: {{ $port }} }]
      {{- with index $policy (printf "%sFrom" $name) }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
  {{- with $policy.egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
