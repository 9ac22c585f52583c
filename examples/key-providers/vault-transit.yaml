# A root whose key is made in Vault and signs there. First, with the policy from docs/key-providers.md:
#   vault secrets enable transit
#   kubectl create secret generic vault-approle -n pki --from-literal=secret-id=SECRET_ID
apiVersion: perennial.dev/v1
kind: KeyProvider
metadata: { name: vault, namespace: pki }
spec:
  vaultTransit:
    server: https://vault.example.com:8200
    path: transit
    auth:
      appRole:
        roleId: ROLE_ID
        secretRef: { name: vault-approle, key: secret-id }
---
apiVersion: perennial.dev/v1
kind: Issuer
metadata: { name: self-signed, namespace: pki }
spec: { selfSigned: {} }
---
apiVersion: perennial.dev/v1
kind: Certificate
metadata: { name: root, namespace: pki }
spec:
  secretName: root
  isCA: true
  commonName: Shop root
  duration: 3650d
  privateKey: { providerRef: { name: vault } }
  issuerRef: { name: self-signed }
---
apiVersion: perennial.dev/v1
kind: Issuer
metadata: { name: ca, namespace: pki }
spec: { ca: { secretName: root } }
---
apiVersion: perennial.dev/v1
kind: Certificate
metadata: { name: api, namespace: pki }
spec:
  secretName: api-tls
  dnsNames: [api.pki.svc]
  issuerRef: { name: ca }
