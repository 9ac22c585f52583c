# A root that signs for Pods, and a workload that gets its certificate with no Secret. See docs/pods.md.
apiVersion: perennial.dev/v1
kind: Issuer
metadata: { name: self, namespace: perennial }
spec:
  selfSigned: {}
---
apiVersion: perennial.dev/v1
kind: Certificate
metadata: { name: pods-root, namespace: perennial }
spec:
  secretName: pods-root
  isCA: true
  commonName: Pods of example.org
  duration: 365d
  issuerRef: { name: self }
---
apiVersion: perennial.dev/v1
kind: ClusterIssuer
metadata: { name: pods }
spec:
  ca: { secretName: pods-root }
  podCertificates: { trustDomain: example.org }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: api, namespace: default }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: api, namespace: default }
spec:
  selector:
    matchLabels: { app: api }
  template:
    metadata:
      labels: { app: api }
    spec:
      serviceAccountName: api
      containers:
        - name: api
          image: busybox
          command: [sleep, infinity]
          volumeMounts:
            - { name: identity, mountPath: /identity, readOnly: true }
      volumes:
        - name: identity
          projected:
            sources:
              - podCertificate:
                  signerName: perennial.dev/pods
                  keyType: ECDSAP256
                  credentialBundlePath: credentials.pem
              - clusterTrustBundle:
                  name: perennial.dev:pods:roots
                  path: ca.crt
