{{- $home := include "perennial.home" . }}
{{- $ports := include "perennial.ports" . | fromYaml }}
{{- $proxy := .Values.proxy | default dict }}
{{- $roots := .Values.extraRoots | default dict }}
{{- $hasRoots := or $roots.pem $roots.configMapName }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- /* Node reads the roots once, so new ones need new Pods. */}}
{{- with $roots.pem }}{{ $_ := set $annotations "perennial.dev/extra-roots" (sha256sum .) }}{{ end }}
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
  {{- if .Values.hostNetwork }}
  # A new Pod cannot start beside an old one that has its ports, and there may be no other node.
  strategy: { type: RollingUpdate, rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } }
  {{- end }}
  selector:
    matchLabels: {{- include "perennial.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "perennial.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "perennial.account" . }}
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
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
          image: {{ include "perennial.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --leader-elect
            - --metrics-address=:{{ $ports.metrics }}
            {{- if .Values.singleNamespace }}
            - --namespace={{ .Release.Namespace }}
            {{- else }}
            - --cluster-resource-namespace={{ $home }}
            {{- end }}
            {{- range $feature := list "bundles" "injection" "ingressAnnotations" "restarts" }}
            - --{{ kebabcase $feature }}={{ index $.Values $feature }}
            {{- end }}
            {{- if .Values.podCertificates }}
            - --pod-certificates
            {{- end }}
            {{- if .Values.probeAddresses }}
            - --probe-addresses
            {{- end }}
            {{- if .Values.http01 }}
            - --http01-address=[$(POD_IP)]:{{ $ports.http01 }}
            {{- end }}
            {{- if .Values.certManager.serve }}
            - --serve-cert-manager
            - --cert-manager-lease-namespace={{ .Values.certManager.leaseNamespace }}
            - --cert-manager-resource-namespace={{ .Values.clusterResourceNamespace | default "cert-manager" }}
            {{- end }}
            {{- if (.Values.trustManager).serve }}
            - --serve-trust-manager
            - --trust-namespace={{ .Values.trustManager.namespace | default "cert-manager" }}
            {{- end }}
            {{- if include "perennial.webhook" . }}
            - --webhook-address=:{{ $ports.webhook }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            {{- if .Values.http01 }}
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: POD_NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
            - { name: NODE_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
            {{- end }}
            {{- range $field, $name := dict "https" "HTTPS_PROXY" "http" "HTTP_PROXY" }}
            {{- with index $proxy $field }}
            {{- if contains "@" . }}
            {{- fail (printf "proxy.%s has a login, which everyone who can read Pods would see. Put the URL into a Secret under the key %s, and name that in proxy.secretName." $field $name) }}
            {{- end }}
            - { name: {{ $name }}, value: {{ quote . }} }
            {{- end }}
            {{- end }}
            {{- with $proxy.noProxy }}
            - { name: NO_PROXY, value: {{ join "," . | quote }} }
            {{- end }}
            {{- if $hasRoots }}
            - { name: NODE_EXTRA_CA_CERTS, value: /etc/perennial/extra-roots/ca.crt }
            {{- end }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          {{- with $proxy.secretName }}
          envFrom:
            - secretRef: { name: {{ quote . }} }
          {{- end }}
          ports:
            {{- range $name := list "metrics" "http01" "webhook" }}
            {{- with index $ports $name }}
            - { name: {{ $name }}, containerPort: {{ . }} }
            {{- end }}
            {{- end }}
          # With little processor time, loading can take longer than the liveness probe would wait.
          startupProbe: { httpGet: { path: /healthz, port: metrics }, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 150 }
          readinessProbe: { httpGet: { path: /readyz, port: metrics }, periodSeconds: 5, timeoutSeconds: 5 }
          livenessProbe: { httpGet: { path: /healthz, port: metrics }, timeoutSeconds: 5, failureThreshold: 6 }
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          {{- if or $hasRoots .Values.extraVolumeMounts }}
          volumeMounts:
            {{- if $hasRoots }}
            - { name: perennial-extra-roots, mountPath: /etc/perennial/extra-roots, readOnly: true }
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
          {{- end }}
      {{- if or $hasRoots .Values.extraVolumes }}
      volumes:
        {{- if $hasRoots }}
        - name: perennial-extra-roots
          configMap:
            name: {{ $roots.configMapName | default (printf "%s-extra-roots" .Release.Name) | quote }}
            items: [{ key: {{ $roots.key | default "ca.crt" | quote }}, path: ca.crt }]
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
      {{- end }}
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
