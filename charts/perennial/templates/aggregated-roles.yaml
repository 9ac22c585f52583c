{{- if and .Values.rbac.create .Values.rbac.aggregate (not .Values.singleNamespace) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-view
  labels: { rbac.authorization.k8s.io/aggregate-to-view: "true" }
rules:
  - { apiGroups: [perennial.dev], resources: [certificates, issuers, certificatetrees, keyproviders], verbs: [get, list, watch] }
  {{- if .Values.certManager.serve }}
  - { apiGroups: [cert-manager.io], resources: [certificates, certificaterequests, issuers], verbs: [get, list, watch] }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-edit
  labels: { rbac.authorization.k8s.io/aggregate-to-edit: "true" }
  annotations:
    kubernetes.io/description: >-
      Creating an Issuer is as strong as reading the Secrets of its namespace, and creating a Certificate or a
      CertificateTree as strong as writing them. So this adds only to edit and admin, which can do both already.
rules:
  - apiGroups: [perennial.dev]
    resources: [certificates, issuers, certificatetrees, keyproviders]
    verbs: [create, update, patch, delete, deletecollection]
  {{- if .Values.certManager.serve }}
  - apiGroups: [cert-manager.io]
    resources: [certificates, certificaterequests, issuers]
    verbs: [create, update, patch, delete, deletecollection]
  # For "cmctl renew".
  - { apiGroups: [cert-manager.io], resources: [certificates/status], verbs: [update] }
  {{- end }}
{{- end }}
