{{- $home := include "perennial.home" . }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "perennial.account" . }}
  namespace: {{ .Release.Namespace }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "perennial.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "perennial.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "perennial.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "perennial.account" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        {{- with .Values.runAsUser }}
        runAsUser: {{ int64 . }}
        {{- end }}
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "perennial.selector" . | nindent 14 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . }}
        {{- end }}
      {{- end }}
      {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: perennial
          image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --leader-elect
            - --metrics-address=:9402
            {{- if .Values.singleNamespace }}
            - --namespace={{ .Release.Namespace }}
            {{- else }}
            - --cluster-resource-namespace={{ $home }}
            {{- end }}
            {{- range $feature := list "bundles" "injection" "ingressAnnotations" "restarts" }}
            - --{{ kebabcase $feature }}={{ index $.Values $feature }}
            {{- end }}
            {{- if .Values.probeAddresses }}
            - --probe-addresses
            {{- end }}
            {{- if .Values.http01 }}
            - --http01-address=[$(POD_IP)]:8089
            {{- end }}
            {{- if .Values.certManager.serve }}
            - --serve-cert-manager
            - --cert-manager-lease-namespace={{ .Values.certManager.leaseNamespace }}
            - --cert-manager-resource-namespace={{ .Values.clusterResourceNamespace | default "cert-manager" }}
            {{- end }}
            {{- if .Values.trustManager.serve }}
            - --serve-trust-manager
            - --trust-namespace={{ .Values.trustManager.namespace }}
            {{- end }}
            {{- if include "perennial.webhook" . }}
            - --webhook-address=:10250
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - { name: metrics, containerPort: 9402 }
            {{- if .Values.http01 }}
            - { name: http01, containerPort: 8089 }
            {{- end }}
            {{- if include "perennial.webhook" . }}
            - { name: webhook, containerPort: 10250 }
            {{- end }}
          readinessProbe: { httpGet: { path: /readyz, port: metrics }, periodSeconds: 5, timeoutSeconds: 5 }
          livenessProbe: { httpGet: { path: /healthz, port: metrics }, timeoutSeconds: 5, failureThreshold: 6 }
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "perennial.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "perennial.selector" . | nindent 6 }}
{{- end }}
