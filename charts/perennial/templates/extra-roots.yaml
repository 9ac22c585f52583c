{{- $roots := .Values.extraRoots | default dict }}
{{- with $roots.pem }}
{{- if $roots.configMapName }}{{ fail "extraRoots has both pem and configMapName. Keep one." }}{{ end }}
{{- if contains "PRIVATE KEY" . }}{{ fail "extraRoots.pem holds a private key. Give only certificates." }}{{ end }}
{{- /* Node only warns of a file that it cannot read, as when YAML has folded the lines into one. */}}
{{- if not (regexMatch "(?m)^\\x{FEFF}?-----BEGIN CERTIFICATE-----\\s*$" .) }}
{{- fail "extraRoots.pem has no line \"-----BEGIN CERTIFICATE-----\". Give the PEM text with its line breaks, as with --set-file extraRoots.pem=FILE." }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-extra-roots
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "perennial.selector" $ | nindent 4 }}
data:
  {{ $roots.key | default "ca.crt" | quote }}: {{ replace "\ufeff" "" . | toJson }}
{{- end }}
