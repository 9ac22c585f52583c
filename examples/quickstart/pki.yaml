# A root CA, and a leaf that is so short-lived that you can watch it renew.
apiVersion: perennial.dev/v1
kind: Issuer
metadata:
  name: self-signed
spec:
  selfSigned: {}
---
apiVersion: perennial.dev/v1
kind: Certificate
metadata:
  name: root
spec:
  isCA: true
  commonName: Quickstart Root
  duration: 365d
  secretName: root-ca
  issuerRef:
    name: self-signed
---
apiVersion: perennial.dev/v1
kind: Issuer
metadata:
  name: internal
spec:
  ca:
    secretName: root-ca
---
apiVersion: perennial.dev/v1
kind: Certificate
metadata:
  name: web
spec:
  dnsNames: [localhost]
  ipAddresses: [127.0.0.1]
  duration: 30s
  renewBefore: 18s
  secretName: web-tls
  issuerRef:
    name: internal
