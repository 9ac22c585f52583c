{{- /* From the list (root, type, suffix, path, failure policy, operations, resources). The operator fills in caBundle. */}}
{{- define "perennial.admission" }}
{{- $root := index . 0 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ index . 1 }}WebhookConfiguration
metadata:
  name: {{ $root.Release.Name }}-{{ index . 2 }}
  labels:
    {{- include "perennial.selector" $root | nindent 4 }}
    perennial.dev/webhook: {{ include "perennial.home" $root | quote }}
webhooks:
  # "cmctl check api" looks for this name.
  - name: webhook.cert-manager.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: {{ ternary 10 3 (eq (index . 4) "Fail") }}
    failurePolicy: {{ index . 4 }}
    clientConfig:
      service: { name: {{ $root.Release.Name }}-webhook, namespace: {{ $root.Release.Namespace | quote }}, path: {{ index . 3 }}, port: 443 }
    rules:
      - { apiGroups: [cert-manager.io], apiVersions: [v1], operations: [{{ index . 5 }}], resources: [{{ index . 6 }}] }
    matchConditions:
      - name: a-dead-webhook-stops-no-renewal
        expression: request.userInfo.username != "system:serviceaccount:{{ $root.Release.Namespace }}:{{ include "perennial.account" $root }}"
{{- end }}

{{- if include "perennial.webhook" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-webhook
  namespace: {{ .Release.Namespace }}
  labels: {{- include "perennial.selector" . | nindent 4 }}
spec:
  selector: {{- include "perennial.selector" . | nindent 4 }}
  ports:
    - { name: https, port: 443, targetPort: webhook }
{{- include "perennial.admission" (list . "Mutating" "requests" "/mutate" "Fail" "CREATE" "certificaterequests") }}
{{- include "perennial.admission" (list . "Validating" "requests" "/validate" "Fail" "CREATE, UPDATE" "certificaterequests, certificaterequests/status") }}
{{- include "perennial.admission" (list . "Validating" "checks" "/validate" "Ignore" "CREATE, UPDATE" "certificates, issuers, clusterissuers") }}
{{- end }}
