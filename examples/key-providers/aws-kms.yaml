# A tree whose root and intermediate have their keys in AWS KMS. First, for a user with the policy from docs/key-providers.md:
#   kubectl create secret generic aws -n pki --from-literal=id=ACCESS_KEY_ID --from-literal=secret=SECRET_ACCESS_KEY
apiVersion: perennial.dev/v1
kind: KeyProvider
metadata: { name: kms, namespace: pki }
spec:
  awsKms:
    region: eu-west-1
    accessKeyIDSecretRef: { name: aws, key: id }
    secretAccessKeySecretRef: { name: aws, key: secret }
---
apiVersion: perennial.dev/v1
kind: CertificateTree
metadata: { name: shop, namespace: pki }
spec:
  certificates:
    - name: root
      isCA: true
      commonName: Shop root
      duration: 3650d
      privateKey: { algorithm: ECDSA, size: 384, providerRef: { name: kms } }
    - name: issuing
      signedBy: root
      isCA: true
      commonName: Shop issuing CA
      duration: 730d
      privateKey: { providerRef: { name: kms } }
    - { name: api, signedBy: issuing, dnsNames: [api.pki.svc] }
