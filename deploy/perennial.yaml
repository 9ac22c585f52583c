# Made by "npm run generate".
apiVersion: v1
kind: Namespace
metadata:
  name: perennial
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: perennial-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  annotations:
    kubernetes.io/description: Creating an Issuer is as strong as reading the
      Secrets of its namespace, and creating a Certificate or a CertificateTree
      as strong as writing them. So this adds only to edit and admin, which can
      do both already.
rules:
  - apiGroups:
      - perennial.dev
    resources:
      - certificates
      - issuers
      - certificatetrees
      - keyproviders
    verbs:
      - create
      - update
      - patch
      - delete
      - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: perennial-operator
rules:
  - apiGroups:
      - ""
    resources:
      - secrets
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
      - patch
      - list
  - apiGroups:
      - perennial.dev
    resources:
      - certificates
      - issuers
      - certificatetrees
      - keyproviders
      - clusterissuers
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - perennial.dev
    resources:
      - certificates
      - issuers
      - clusterissuers
      - certificates/status
      - issuers/status
      - certificatetrees/status
      - keyproviders/status
      - clusterissuers/status
    verbs:
      - patch
  - apiGroups:
      - ""
    resources:
      - namespaces
    verbs:
      - get
  - apiGroups:
      - perennial.dev
    resources:
      - certificates
      - issuers
    verbs:
      - create
      - delete
  - apiGroups:
      - perennial.dev
    resources:
      - bundles
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - perennial.dev
    resources:
      - bundles/status
    verbs:
      - patch
  - apiGroups:
      - ""
    resources:
      - namespaces
    verbs:
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - configmaps
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - admissionregistration.k8s.io
    resources:
      - validatingwebhookconfigurations
      - mutatingwebhookconfigurations
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - apiextensions.k8s.io
    resources:
      - customresourcedefinitions
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - apiregistration.k8s.io
    resources:
      - apiservices
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - networking.k8s.io
    resources:
      - ingresses
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - gateway.networking.k8s.io
    resources:
      - gateways
      - listenersets
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - services
      - pods
    verbs:
      - get
  - apiGroups:
      - discovery.k8s.io
    resources:
      - endpointslices
    verbs:
      - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: perennial-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups:
      - perennial.dev
    resources:
      - certificates
      - issuers
      - certificatetrees
      - keyproviders
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: perennial-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: perennial-operator
subjects:
  - kind: ServiceAccount
    name: perennial
    namespace: perennial
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: perennial
  namespace: perennial
  labels:
    app.kubernetes.io/name: perennial
    app.kubernetes.io/instance: perennial
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: perennial
      app.kubernetes.io/instance: perennial
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: perennial-lease
  namespace: perennial
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - perennial
    verbs:
      - get
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: perennial-lease
  namespace: perennial
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: perennial-lease
subjects:
  - kind: ServiceAccount
    name: perennial
    namespace: perennial
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: perennial
  namespace: perennial
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: perennial
  namespace: perennial
  labels:
    app.kubernetes.io/name: perennial
    app.kubernetes.io/instance: perennial
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: perennial
      app.kubernetes.io/instance: perennial
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: perennial
        app.kubernetes.io/name: perennial
    spec:
      serviceAccountName: perennial
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: perennial
              app.kubernetes.io/instance: perennial
      containers:
        - name: perennial
          image: perennial:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --leader-elect
            - --metrics-address=:9402
            - --cluster-resource-namespace=perennial
            - --bundles=true
            - --injection=true
            - --ingress-annotations=true
            - --restarts=false
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - name: metrics
              containerPort: 9402
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
