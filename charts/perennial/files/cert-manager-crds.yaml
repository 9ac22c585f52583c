# Made by "npm run generate".
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: certificates.cert-manager.io
spec:
  group: cert-manager.io
  scope: Namespaced
  names:
    kind: Certificate
    plural: certificates
    singular: certificate
    shortNames:
      - cert
      - certs
    categories:
      - cert-manager
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          type: string
        - name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
          type: string
        - name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
          type: string
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          type: object
          description: A Certificate in cert-manager's form, served by Perennial.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                secretName:
                  type: string
                  description: The Secret, in this namespace, that gets tls.key, tls.crt and
                    ca.crt.
                issuerRef:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The name of the issuer.
                    kind:
                      type: string
                      description: "Issuer, ClusterIssuer, or an external issuer's kind. Default:
                        Issuer, in this namespace."
                    group:
                      type: string
                      description: "The API group of the issuer. Any but ours and cert-manager's is an
                        external issuer's. Default: perennial.dev."
                  description: Who signs the certificate.
                  x-kubernetes-preserve-unknown-fields: true
                commonName:
                  type: string
                  description: The common name (CN). A CA or self-signed certificate with no
                    subject gets the Certificate's name.
                subject:
                  type: object
                  properties:
                    countries:
                      type: array
                      items:
                        type: string
                      description: Countries (C), as two-letter codes.
                    provinces:
                      type: array
                      items:
                        type: string
                      description: States or provinces (ST).
                    localities:
                      type: array
                      items:
                        type: string
                      description: Cities (L).
                    streetAddresses:
                      type: array
                      items:
                        type: string
                      description: Street addresses (STREET).
                    postalCodes:
                      type: array
                      items:
                        type: string
                      description: Postal codes.
                    organizations:
                      type: array
                      items:
                        type: string
                      description: Organizations (O). Kubernetes reads these as the groups of a
                        client.
                    organizationalUnits:
                      type: array
                      items:
                        type: string
                      description: Organizational units (OU).
                    serialNumber:
                      type: string
                      description: The serialNumber attribute of the subject, not the serial of the
                        certificate.
                  description: The other attributes of the subject.
                  x-kubernetes-preserve-unknown-fields: true
                literalSubject:
                  type: string
                  description: The whole subject in RFC 4514 form, such as "CN=api,O=Shop", when
                    its order matters.
                dnsNames:
                  type: array
                  items:
                    type: string
                  description: DNS names. Case, order and repeats do not matter.
                ipAddresses:
                  type: array
                  items:
                    type: string
                  description: IPv4 and IPv6 addresses.
                uris:
                  type: array
                  items:
                    type: string
                  description: URIs, such as SPIFFE ids.
                emailAddresses:
                  type: array
                  items:
                    type: string
                  description: Email addresses.
                otherNames:
                  type: array
                  items:
                    type: object
                    properties:
                      oid:
                        type: string
                        description: The type of the name, as a dotted OID.
                      utf8Value:
                        type: string
                        description: Its text.
                    x-kubernetes-preserve-unknown-fields: true
                  description: Names of any other type whose value is text, such as a user
                    principal name.
                isCA:
                  type: boolean
                  description: Whether the certificate may sign others. Adds the usage "cert
                    sign".
                usages:
                  type: array
                  items:
                    type: string
                  description: "Key usages and extended usages. Default for a leaf: digital
                    signature, server auth, client auth, and key encipherment
                    for RSA. For a CA: digital signature, cert sign, crl sign."
                nameConstraints:
                  type: object
                  properties:
                    critical:
                      type: boolean
                      description: Whether a client that does not know name constraints must refuse
                        the CA.
                    permitted:
                      type: object
                      properties:
                        dnsDomains:
                          type: array
                          items:
                            type: string
                          description: Domains. "example.com" covers itself and all below it;
                            ".example.com" only what is below.
                        ipRanges:
                          type: array
                          items:
                            type: string
                          description: Address ranges, such as 10.0.0.0/8.
                        emailAddresses:
                          type: array
                          items:
                            type: string
                          description: Mailboxes, or the domains of mailboxes.
                        uriDomains:
                          type: array
                          items:
                            type: string
                          description: Hosts of URIs. A leading dot covers the hosts below.
                      description: Names of a type that is listed here must fall under one of its
                        entries.
                      x-kubernetes-preserve-unknown-fields: true
                    excluded:
                      type: object
                      properties:
                        dnsDomains:
                          type: array
                          items:
                            type: string
                          description: Domains. "example.com" covers itself and all below it;
                            ".example.com" only what is below.
                        ipRanges:
                          type: array
                          items:
                            type: string
                          description: Address ranges, such as 10.0.0.0/8.
                        emailAddresses:
                          type: array
                          items:
                            type: string
                          description: Mailboxes, or the domains of mailboxes.
                        uriDomains:
                          type: array
                          items:
                            type: string
                          description: Hosts of URIs. A leading dot covers the hosts below.
                      description: No name may fall under these, even if it is permitted.
                      x-kubernetes-preserve-unknown-fields: true
                  description: Limits the names that this CA can vouch for.
                  x-kubernetes-preserve-unknown-fields: true
                signatureAlgorithm:
                  type: string
                  description: How it is signed. If this fits the certificate's key but not its
                    CA's, the CA uses the same hash.
                duration:
                  type: string
                  description: The lifetime, such as "90d" (the default) or "1h30m". It ends
                    sooner if its CA does.
                renewBefore:
                  type: string
                  description: "How long before expiry to renew. Default, also if this is too
                    large for the issued lifetime: about a third of it."
                renewBeforePercentage:
                  type: integer
                  description: renewBefore, as a percentage of the issued lifetime.
                renewal:
                  type: object
                  properties:
                    policy:
                      type: string
                      description: "Disabled lets the certificate expire. Default: RenewBefore."
                    windows:
                      type: array
                      items:
                        type: object
                        properties:
                          cron:
                            type: string
                            description: "When the window opens: minute, hour, day of month, month, day of
                              week."
                          windowDuration:
                            type: string
                            description: How long it stays open.
                          timezone:
                            type: string
                            description: "An IANA time zone, such as Europe/Oslo. Default: UTC."
                        x-kubernetes-preserve-unknown-fields: true
                      description: Renewal waits for one of these, unless the certificate would expire
                        first.
                  description: Whether and when the clock renews it.
                  x-kubernetes-preserve-unknown-fields: true
                privateKey:
                  type: object
                  properties:
                    algorithm:
                      type: string
                      description: "Default: ECDSA, or RSA if size is 2048 or more."
                    size:
                      type: integer
                      description: "In bits. ECDSA: 256 (default), 384 or 521. RSA: 2048 (default) to
                        8192. Ed25519 ignores it."
                    encoding:
                      type: string
                      description: "The format of tls.key. Default: PKCS8. A change keeps the key."
                    rotationPolicy:
                      type: string
                      description: "Whether each issue makes a new key. Default: Always."
                  description: The private key.
                  x-kubernetes-preserve-unknown-fields: true
                secretTemplate:
                  type: object
                  properties:
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                      description: Labels for the Secret.
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                      description: Annotations for the Secret.
                  description: Metadata to keep on the Secret. Keys under perennial.dev/ are
                    reserved.
                  x-kubernetes-preserve-unknown-fields: true
                keystores:
                  type: object
                  properties:
                    pkcs12:
                      type: object
                      properties:
                        create:
                          type: boolean
                          description: Adds keystore.p12 to the Secret, and truststore.p12 if it has a
                            ca.crt.
                        passwordSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              description: A Secret in this namespace.
                            key:
                              type: string
                              description: "Its key. Default: the only one."
                          description: The password. A newline at its end is left out.
                          x-kubernetes-preserve-unknown-fields: true
                        password:
                          type: string
                          description: The password, in plain sight.
                        profile:
                          type: string
                          description: "Default: LegacyDES, which is also written for LegacyRC2.
                            Modern2023 is AES. Modern2026 adds PBMAC1, which
                            needs OpenSSL 3.4 or Java 26."
                      description: PKCS#12.
                      x-kubernetes-preserve-unknown-fields: true
                    jks:
                      type: object
                      properties:
                        create:
                          type: boolean
                          description: Adds keystore.jks to the Secret, and truststore.jks if it has a
                            ca.crt.
                        passwordSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              description: A Secret in this namespace.
                            key:
                              type: string
                              description: "Its key. Default: the only one."
                          description: The password. A newline at its end is left out.
                          x-kubernetes-preserve-unknown-fields: true
                        password:
                          type: string
                          description: The password, in plain sight.
                        alias:
                          type: string
                          description: "The alias of the key. Default: certificate."
                      description: Java's own format.
                      x-kubernetes-preserve-unknown-fields: true
                  description: The same key, chain and roots for Java. A change here rewrites
                    them, and reissues nothing.
                  x-kubernetes-preserve-unknown-fields: true
                additionalOutputFormats:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: "DER adds key.der. CombinedPEM adds tls-combined.pem: the key, then
                          the chain."
                    x-kubernetes-preserve-unknown-fields: true
                  description: More keys for the Secret, with the same contents in other forms.
                encodeUsagesInRequest:
                  type: boolean
                  description: Whether a signing request carries the usages. The selfSigned and ca
                    issuers send no request, so they ignore it.
                revisionHistoryLimit:
                  type: integer
                  description: "How many CertificateRequests are kept, where an external issuer or
                    an approver needs them. Default: 1."
              description: The certificate that is desired.
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        description: Whether it holds.
                      reason:
                        type: string
                        description: Why, as one of the documented words.
                      message:
                        type: string
                        description: Why, as a sentence, with the cure if one is needed.
                      observedGeneration:
                        description: The generation of the object that this describes.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                    required:
                      - type
                      - status
                  description: Ready, Issuing, and others when there is something to say.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                notBefore:
                  type: string
                  format: date-time
                  description: When the certificate in the Secret became valid.
                notAfter:
                  type: string
                  format: date-time
                  description: When it expires.
                renewalTime:
                  type: string
                  format: date-time
                  description: When it is renewed. Absent if renewal is disabled.
                nextStepTime:
                  type: string
                  format: date-time
                  description: When the operator has to look at it again, other than to renew it.
                revision:
                  type: integer
                  description: Counts the certificates that the Secret has held, from 1.
                serialNumber:
                  type: string
                  description: Its serial number, in lower-case hex.
                fingerprint:
                  type: string
                  description: Its SHA-256, in lower-case hex.
                failedIssuanceAttempts:
                  type: integer
                  description: Failed attempts since the last success.
                lastFailureTime:
                  type: string
                  format: date-time
                  description: When the last attempt failed.
                nextAttemptTime:
                  type: string
                  format: date-time
                  description: When the next attempt is made.
                failedInputs:
                  type: string
                  description: A hash of what the last attempt had to work with. If that changes,
                    it is retried at once.
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: issuers.cert-manager.io
spec:
  group: cert-manager.io
  scope: Namespaced
  names:
    kind: Issuer
    plural: issuers
    singular: issuer
    shortNames:
      - iss
    categories:
      - cert-manager
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          type: string
        - name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
          type: string
        - name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
          type: string
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          type: object
          description: A Issuer in cert-manager's form, served by Perennial.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                selfSigned:
                  type: object
                  properties:
                    crlDistributionPoints:
                      type: array
                      items:
                        type: string
                      description: Where clients find the CRL. Goes into each certificate from its
                        next issue.
                  description: Each certificate signs itself. Use it for a root.
                  x-kubernetes-preserve-unknown-fields: true
                ca:
                  type: object
                  properties:
                    secretName:
                      type: string
                      description: The Secret with the CA's tls.crt and tls.key, and its root in
                        ca.crt. For a ClusterIssuer, it is in the operator's
                        --cluster-resource-namespace.
                    crlDistributionPoints:
                      type: array
                      items:
                        type: string
                      description: Where clients find the CRL. Goes into each certificate from its
                        next issue.
                    ocspServers:
                      type: array
                      items:
                        type: string
                      description: OCSP responders. Goes into each certificate from its next issue.
                    issuingCertificateURLs:
                      type: array
                      items:
                        type: string
                      description: Where clients find the CA's certificate. Goes into each certificate
                        from its next issue.
                  description: "A CA in a Secret signs: one that a Certificate keeps, or one that
                    you bring."
                  x-kubernetes-preserve-unknown-fields: true
                acme:
                  type: object
                  properties:
                    server:
                      type: string
                      description: The URL of the CA's directory.
                    privateKeySecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          description: "Its key. Default: tls.key."
                      description: The key of the account. It is made if the Secret does not exist.
                      x-kubernetes-preserve-unknown-fields: true
                    disableAccountKeyGeneration:
                      type: boolean
                      description: Waits for that Secret, and does not make it.
                    email:
                      type: string
                      description: Where the CA can reach you.
                    externalAccountBinding:
                      type: object
                      properties:
                        keyID:
                          type: string
                          description: The key id that the CA gave you.
                        keySecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                operator's --cluster-resource-namespace.
                            key:
                              type: string
                              description: "Its key. Default: the only one."
                          description: The HMAC key that the CA gave you, in base64url.
                          x-kubernetes-preserve-unknown-fields: true
                        keyAlgorithm:
                          type: string
                          description: "Default: HS256."
                      description: Ties the account to one that you already have with the CA.
                      x-kubernetes-preserve-unknown-fields: true
                    caBundle:
                      type: string
                      description: "The roots that the server's own certificate must lead to, as PEM
                        in base64. Default: the public roots."
                    skipTLSVerify:
                      type: boolean
                      description: Trusts any server. Only for trying things out.
                    preferredChain:
                      type: string
                      description: The common name of the root whose chain to take, if the CA offers
                        one.
                    profile:
                      type: string
                      description: One of the profiles that the CA lists, such as "shortlived".
                    enableDurationFeature:
                      type: boolean
                      description: Asks for the Certificate's duration. Let's Encrypt refuses that.
                    renewalInformationSource:
                      type: string
                      description: ARI (default) lets the CA's renewal information bring a renewal
                        forward.
                    solvers:
                      type: array
                      items:
                        type: object
                        properties:
                          selector:
                            type: object
                            properties:
                              dnsNames:
                                type: array
                                items:
                                  type: string
                                description: Exactly these names. A wildcard is written with its "*.".
                              dnsZones:
                                type: array
                                items:
                                  type: string
                                description: These domains, and all below them.
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                                description: Certificates with these labels.
                            description: What it is for. A match by name beats the longest zone, then the
                              most labels, then the first solver.
                            x-kubernetes-preserve-unknown-fields: true
                          dns01:
                            type: object
                            properties:
                              cnameStrategy:
                                type: string
                                description: "Follow puts the record where a CNAME at _acme-challenge leads.
                                  Default: None."
                              nameservers:
                                type: array
                                items:
                                  type: string
                                description: In the place of --dns01-recursive-nameservers. The check then asks
                                  only these.
                              route53:
                                type: object
                                properties:
                                  region:
                                    type: string
                                    description: "Chooses the partition and the STS endpoint. Default: AWS_REGION,
                                      or us-east-1."
                                  hostedZoneID:
                                    type: string
                                    description: "The zone to write to. Default: the public zone with the longest
                                      matching name."
                                  accessKeyID:
                                    type: string
                                    description: The id of an access key.
                                  accessKeyIDSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: The id of an access key, from a Secret.
                                    x-kubernetes-preserve-unknown-fields: true
                                  secretAccessKeySecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: The secret of that key. With no key and no auth, the operator's own
                                      credentials are used, if its flags allow.
                                    x-kubernetes-preserve-unknown-fields: true
                                  role:
                                    type: string
                                    description: The ARN of a role to assume with those credentials.
                                  auth:
                                    type: object
                                    properties:
                                      kubernetes:
                                        type: object
                                        properties:
                                          serviceAccountRef:
                                            type: object
                                            properties:
                                              name:
                                                type: string
                                                description: A service account beside the issuer's Secrets. It cannot be the
                                                  operator's own.
                                              audiences:
                                                type: array
                                                items:
                                                  type: string
                                                  description: An audience.
                                                description: "Default: sts.amazonaws.com."
                                            description: A short-lived token is requested for this account. The operator
                                              needs "create" on its "token".
                                            x-kubernetes-preserve-unknown-fields: true
                                        description: Assumes the role with a token of a service account.
                                        x-kubernetes-preserve-unknown-fields: true
                                    description: Credentials without a key.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: Amazon Route 53.
                                x-kubernetes-preserve-unknown-fields: true
                              rfc2136:
                                type: object
                                properties:
                                  nameserver:
                                    type: string
                                    description: The server that takes updates, as HOST:PORT. The default port is
                                      53.
                                  protocol:
                                    type: string
                                    description: "Default: UDP."
                                  tsigKeyName:
                                    type: string
                                    description: The name of the TSIG key.
                                  tsigAlgorithm:
                                    type: string
                                    description: HMACMD5 (default), HMACSHA1, HMACSHA256, HMACSHA384 or HMACSHA512.
                                  tsigSecretSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: The TSIG secret, in base64 as in the configuration of the server.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: Any server that takes dynamic updates, such as BIND.
                                x-kubernetes-preserve-unknown-fields: true
                              cloudflare:
                                type: object
                                properties:
                                  apiTokenSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: An API token that may read zones and edit DNS.
                                    x-kubernetes-preserve-unknown-fields: true
                                  apiKeySecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: The global API key, which needs email.
                                    x-kubernetes-preserve-unknown-fields: true
                                  email:
                                    type: string
                                    description: The address of the account that the API key belongs to.
                                description: Cloudflare.
                                x-kubernetes-preserve-unknown-fields: true
                              cloudDNS:
                                type: object
                                properties:
                                  project:
                                    type: string
                                    description: The id of the project that has the zone.
                                  hostedZoneName:
                                    type: string
                                    description: "The zone's name in Cloud DNS. Default: the zone that DNS names,
                                      and a public one before a private one."
                                  serviceAccountSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: "The key of a service account, as JSON. Default: the operator's own
                                      identity, if its flags allow."
                                    x-kubernetes-preserve-unknown-fields: true
                                description: Google Cloud DNS.
                                x-kubernetes-preserve-unknown-fields: true
                              azureDNS:
                                type: object
                                properties:
                                  subscriptionID:
                                    type: string
                                    description: The subscription that has the zone.
                                  resourceGroupName:
                                    type: string
                                    description: The resource group that has the zone.
                                  hostedZoneName:
                                    type: string
                                    description: "The zone's domain. Default: the zone that DNS names."
                                  zoneType:
                                    type: string
                                    description: "Default: AzurePublicZone."
                                  environment:
                                    type: string
                                    description: "Default: AzurePublicCloud. AzureGermanCloud has closed, and does
                                      not work."
                                  clientID:
                                    type: string
                                    description: "The application id of a service principal. Default: the operator's
                                      own identity, if its flags allow."
                                  clientSecretSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: The secret of that principal.
                                    x-kubernetes-preserve-unknown-fields: true
                                  tenantID:
                                    type: string
                                    description: The tenant of that principal.
                                  managedIdentity:
                                    type: object
                                    properties:
                                      clientID:
                                        type: string
                                        description: "Its client id. Default: AZURE_CLIENT_ID with workload identity."
                                      resourceID:
                                        type: string
                                        description: Its resource id. Only for a node's identity.
                                      tenantID:
                                        type: string
                                        description: "Its tenant. Only for workload identity. Default: AZURE_TENANT_ID."
                                    description: Which of the operator's own identities to use, if its flags allow.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: Azure DNS.
                                x-kubernetes-preserve-unknown-fields: true
                              digitalocean:
                                type: object
                                properties:
                                  tokenSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: A token that may read, create and delete the records of domains.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: DigitalOcean.
                                x-kubernetes-preserve-unknown-fields: true
                              acmeDNS:
                                type: object
                                properties:
                                  host:
                                    type: string
                                    description: The server, without /update.
                                  accountSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: JSON that maps each domain to what /register answered for it.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: An acme-dns server, to which a CNAME at _acme-challenge leads.
                                x-kubernetes-preserve-unknown-fields: true
                              webhook:
                                type: object
                                properties:
                                  groupName:
                                    type: string
                                    description: The API group that the solver serves. The operator needs "create"
                                      in it.
                                  solverName:
                                    type: string
                                    description: The name of the solver in that group.
                                  config:
                                    description: Handed to the solver as it is.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: A webhook solver that was written for cert-manager, reached through
                                  the API server.
                                x-kubernetes-preserve-unknown-fields: true
                            description: Proves a name with a TXT record. Only this can prove a wildcard.
                            x-kubernetes-preserve-unknown-fields: true
                          http01:
                            type: object
                            properties:
                              ingress:
                                type: object
                                properties:
                                  ingressClassName:
                                    type: string
                                    description: The class of the temporary Ingress.
                                  class:
                                    type: string
                                    description: Its class, as the annotation kubernetes.io/ingress.class.
                                  name:
                                    type: string
                                    description: An Ingress in the Certificate's namespace to add a path to, in its
                                      place.
                                  ingressTemplate:
                                    type: object
                                    properties:
                                      metadata:
                                        type: object
                                        properties:
                                          labels:
                                            type: object
                                            additionalProperties:
                                              type: string
                                            description: Labels for it.
                                          annotations:
                                            type: object
                                            additionalProperties:
                                              type: string
                                            description: Annotations for it.
                                        description: Its metadata.
                                        x-kubernetes-preserve-unknown-fields: true
                                    description: More for the temporary Ingress.
                                    x-kubernetes-preserve-unknown-fields: true
                                  serviceType:
                                    type: string
                                    description: "The type of the temporary Service. Default: ClusterIP."
                                  podTemplate:
                                    type: object
                                    description: Has no effect, since there is no solver Pod. It is accepted so that
                                      manifests for cert-manager fit.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: An Ingress leads to the operator.
                                x-kubernetes-preserve-unknown-fields: true
                              gatewayHTTPRoute:
                                type: object
                                properties:
                                  parentRefs:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          description: The name of the Gateway.
                                        namespace:
                                          type: string
                                          description: "Default: the Certificate's."
                                        group:
                                          type: string
                                          description: "Default: gateway.networking.k8s.io."
                                        kind:
                                          type: string
                                          description: "Default: Gateway."
                                        sectionName:
                                          type: string
                                          description: One of its listeners, by name.
                                        port:
                                          type: integer
                                          description: One of its listeners, by port.
                                      x-kubernetes-preserve-unknown-fields: true
                                    description: The Gateways that the route attaches to.
                                  labels:
                                    type: object
                                    additionalProperties:
                                      type: string
                                    description: Labels for the route.
                                  serviceType:
                                    type: string
                                    description: "The type of the temporary Service. Default: ClusterIP."
                                  podTemplate:
                                    type: object
                                    description: Has no effect, since there is no solver Pod. It is accepted so that
                                      manifests for cert-manager fit.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: An HTTPRoute leads to the operator.
                                x-kubernetes-preserve-unknown-fields: true
                            description: Proves a name or an address over HTTP. With neither field, or on a
                              folder, you lead port 80 to --http01-address.
                            x-kubernetes-preserve-unknown-fields: true
                          waitInsteadOfSelfCheck:
                            type: string
                            description: Skips the check that the challenge can be seen, and waits this
                              long.
                        description: One way to prove control of a name.
                        x-kubernetes-preserve-unknown-fields: true
                      description: How to prove control of each name.
                  description: An ACME CA, such as Let's Encrypt. Declaring it agrees to the CA's
                    terms of service.
                  x-kubernetes-preserve-unknown-fields: true
                vault:
                  type: object
                  properties:
                    server:
                      type: string
                      description: The server, such as https://vault.example:8200.
                    path:
                      type: string
                      description: The endpoint that signs, such as pki/sign/ROLE.
                    namespace:
                      type: string
                      description: The namespace in Vault.
                    auth:
                      type: object
                      properties:
                        tokenSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                operator's --cluster-resource-namespace.
                            key:
                              type: string
                              description: "Its key. Default: token."
                          description: A token. One that can be renewed is.
                          x-kubernetes-preserve-unknown-fields: true
                        appRole:
                          type: object
                          properties:
                            path:
                              type: string
                              description: "Where the method is mounted. Default: approle."
                            roleId:
                              type: string
                              description: The role id.
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                    operator's --cluster-resource-namespace.
                                key:
                                  type: string
                                  description: "Its key. Default: the only one."
                              description: The secret id.
                              x-kubernetes-preserve-unknown-fields: true
                          description: Logs in with an AppRole.
                          x-kubernetes-preserve-unknown-fields: true
                        kubernetes:
                          type: object
                          properties:
                            mountPath:
                              type: string
                              description: "Default: /v1/auth/kubernetes."
                            role:
                              type: string
                              description: The role to log in as.
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                    operator's --cluster-resource-namespace.
                                key:
                                  type: string
                                  description: "Its key. Default: token."
                              description: A token of a service account.
                              x-kubernetes-preserve-unknown-fields: true
                            serviceAccountRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: A service account beside the issuer's Secrets. It cannot be the
                                    operator's own.
                                audiences:
                                  type: array
                                  items:
                                    type: string
                                    description: An audience.
                                  description: More audiences, beside the URL in server and
                                    vault://NAMESPACE/ISSUER, or vault://ISSUER
                                    for a ClusterIssuer.
                              description: A short-lived token is requested for this account. The operator
                                needs "create" on its "token".
                              x-kubernetes-preserve-unknown-fields: true
                          description: Logs in as a service account.
                          x-kubernetes-preserve-unknown-fields: true
                        clientCertificate:
                          type: object
                          properties:
                            mountPath:
                              type: string
                              description: "Default: /v1/auth/cert."
                            name:
                              type: string
                              description: "The role to log in as. Default: any that fits."
                            secretName:
                              type: string
                              description: "A Secret with tls.crt and tls.key. Default: clientCertSecretRef
                                and clientKeySecretRef."
                          description: Logs in with a client certificate.
                          x-kubernetes-preserve-unknown-fields: true
                        aws:
                          type: object
                          properties:
                            mountPath:
                              type: string
                              description: "Default: /v1/auth/aws."
                            role:
                              type: string
                              description: The role in Vault to log in as.
                            region:
                              type: string
                              description: "Whose STS the login is signed for. Default: AWS_REGION, or
                                us-east-1. With the operator's own credentials,
                                AWS_REGION comes first."
                            serviceAccountRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: A service account beside the issuer's Secrets. It cannot be the
                                    operator's own.
                                audiences:
                                  type: array
                                  items:
                                    type: string
                                    description: An audience.
                                  description: More audiences, beside sts.amazonaws.com.
                              description: A short-lived token is requested for this account. The operator
                                needs "create" on its "token".
                              x-kubernetes-preserve-unknown-fields: true
                            iamRoleArn:
                              type: string
                              description: The IAM role to assume with the token of that account.
                            vaultHeaderValue:
                              type: string
                              description: The method's iam_server_id_header_value, if it has one.
                          description: Logs in as an IAM role. Without serviceAccountRef, that is the
                            operator's own, if its flags allow.
                          x-kubernetes-preserve-unknown-fields: true
                      description: How to log in.
                      x-kubernetes-preserve-unknown-fields: true
                    caBundle:
                      type: string
                      description: "The roots that the server's own certificate must lead to, as PEM
                        in base64. Default: the public roots."
                    caBundleSecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          description: "Its key. Default: ca.crt."
                      description: caBundle, as PEM in a Secret.
                      x-kubernetes-preserve-unknown-fields: true
                    serverName:
                      type: string
                      description: "The name to expect in the server's certificate. Default: its
                        host."
                    clientCertSecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          description: "Its key. Default: tls.crt."
                      description: A certificate for a server that demands one.
                      x-kubernetes-preserve-unknown-fields: true
                    clientKeySecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          description: "Its key. Default: tls.key."
                      description: Its key.
                      x-kubernetes-preserve-unknown-fields: true
                  description: A PKI engine in HashiCorp Vault.
                  x-kubernetes-preserve-unknown-fields: true
              description: How certificates are signed.
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        description: Whether it holds.
                      reason:
                        type: string
                        description: Why, as one of the documented words.
                      message:
                        type: string
                        description: Why, as a sentence, with the cure if one is needed.
                      observedGeneration:
                        description: The generation of the object that this describes.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                    required:
                      - type
                      - status
                  description: Ready, and others when there is something to say.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                notAfter:
                  type: string
                  format: date-time
                  description: When the CA, or one above it, expires.
                nextStepTime:
                  type: string
                  format: date-time
                  description: When the operator has to have looked at it again.
                acme:
                  type: object
                  properties:
                    uri:
                      type: string
                      description: The URL of the account.
                  description: For an acme issuer.
                  x-kubernetes-preserve-unknown-fields: true
                failedAttempts:
                  type: integer
                  description: Failed attempts to use the server since the last success.
                nextAttemptTime:
                  type: string
                  format: date-time
                  description: When the next attempt is made.
                failedInputs:
                  type: string
                  description: A hash of what the last attempt had to work with. If that changes,
                    it is retried at once.
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterissuers.cert-manager.io
spec:
  group: cert-manager.io
  scope: Cluster
  names:
    kind: ClusterIssuer
    plural: clusterissuers
    singular: clusterissuer
    shortNames:
      - ciss
    categories:
      - cert-manager
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          type: string
        - name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
          type: string
        - name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
          type: string
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          type: object
          description: A ClusterIssuer in cert-manager's form, served by Perennial.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                selfSigned:
                  type: object
                  properties:
                    crlDistributionPoints:
                      type: array
                      items:
                        type: string
                      description: Where clients find the CRL. Goes into each certificate from its
                        next issue.
                  description: Each certificate signs itself. Use it for a root.
                  x-kubernetes-preserve-unknown-fields: true
                ca:
                  type: object
                  properties:
                    secretName:
                      type: string
                      description: The Secret with the CA's tls.crt and tls.key, and its root in
                        ca.crt. For a ClusterIssuer, it is in the operator's
                        --cluster-resource-namespace.
                    crlDistributionPoints:
                      type: array
                      items:
                        type: string
                      description: Where clients find the CRL. Goes into each certificate from its
                        next issue.
                    ocspServers:
                      type: array
                      items:
                        type: string
                      description: OCSP responders. Goes into each certificate from its next issue.
                    issuingCertificateURLs:
                      type: array
                      items:
                        type: string
                      description: Where clients find the CA's certificate. Goes into each certificate
                        from its next issue.
                  description: "A CA in a Secret signs: one that a Certificate keeps, or one that
                    you bring."
                  x-kubernetes-preserve-unknown-fields: true
                acme:
                  type: object
                  properties:
                    server:
                      type: string
                      description: The URL of the CA's directory.
                    privateKeySecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          description: "Its key. Default: tls.key."
                      description: The key of the account. It is made if the Secret does not exist.
                      x-kubernetes-preserve-unknown-fields: true
                    disableAccountKeyGeneration:
                      type: boolean
                      description: Waits for that Secret, and does not make it.
                    email:
                      type: string
                      description: Where the CA can reach you.
                    externalAccountBinding:
                      type: object
                      properties:
                        keyID:
                          type: string
                          description: The key id that the CA gave you.
                        keySecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                operator's --cluster-resource-namespace.
                            key:
                              type: string
                              description: "Its key. Default: the only one."
                          description: The HMAC key that the CA gave you, in base64url.
                          x-kubernetes-preserve-unknown-fields: true
                        keyAlgorithm:
                          type: string
                          description: "Default: HS256."
                      description: Ties the account to one that you already have with the CA.
                      x-kubernetes-preserve-unknown-fields: true
                    caBundle:
                      type: string
                      description: "The roots that the server's own certificate must lead to, as PEM
                        in base64. Default: the public roots."
                    skipTLSVerify:
                      type: boolean
                      description: Trusts any server. Only for trying things out.
                    preferredChain:
                      type: string
                      description: The common name of the root whose chain to take, if the CA offers
                        one.
                    profile:
                      type: string
                      description: One of the profiles that the CA lists, such as "shortlived".
                    enableDurationFeature:
                      type: boolean
                      description: Asks for the Certificate's duration. Let's Encrypt refuses that.
                    renewalInformationSource:
                      type: string
                      description: ARI (default) lets the CA's renewal information bring a renewal
                        forward.
                    solvers:
                      type: array
                      items:
                        type: object
                        properties:
                          selector:
                            type: object
                            properties:
                              dnsNames:
                                type: array
                                items:
                                  type: string
                                description: Exactly these names. A wildcard is written with its "*.".
                              dnsZones:
                                type: array
                                items:
                                  type: string
                                description: These domains, and all below them.
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                                description: Certificates with these labels.
                            description: What it is for. A match by name beats the longest zone, then the
                              most labels, then the first solver.
                            x-kubernetes-preserve-unknown-fields: true
                          dns01:
                            type: object
                            properties:
                              cnameStrategy:
                                type: string
                                description: "Follow puts the record where a CNAME at _acme-challenge leads.
                                  Default: None."
                              nameservers:
                                type: array
                                items:
                                  type: string
                                description: In the place of --dns01-recursive-nameservers. The check then asks
                                  only these.
                              route53:
                                type: object
                                properties:
                                  region:
                                    type: string
                                    description: "Chooses the partition and the STS endpoint. Default: AWS_REGION,
                                      or us-east-1."
                                  hostedZoneID:
                                    type: string
                                    description: "The zone to write to. Default: the public zone with the longest
                                      matching name."
                                  accessKeyID:
                                    type: string
                                    description: The id of an access key.
                                  accessKeyIDSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: The id of an access key, from a Secret.
                                    x-kubernetes-preserve-unknown-fields: true
                                  secretAccessKeySecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: The secret of that key. With no key and no auth, the operator's own
                                      credentials are used, if its flags allow.
                                    x-kubernetes-preserve-unknown-fields: true
                                  role:
                                    type: string
                                    description: The ARN of a role to assume with those credentials.
                                  auth:
                                    type: object
                                    properties:
                                      kubernetes:
                                        type: object
                                        properties:
                                          serviceAccountRef:
                                            type: object
                                            properties:
                                              name:
                                                type: string
                                                description: A service account beside the issuer's Secrets. It cannot be the
                                                  operator's own.
                                              audiences:
                                                type: array
                                                items:
                                                  type: string
                                                  description: An audience.
                                                description: "Default: sts.amazonaws.com."
                                            description: A short-lived token is requested for this account. The operator
                                              needs "create" on its "token".
                                            x-kubernetes-preserve-unknown-fields: true
                                        description: Assumes the role with a token of a service account.
                                        x-kubernetes-preserve-unknown-fields: true
                                    description: Credentials without a key.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: Amazon Route 53.
                                x-kubernetes-preserve-unknown-fields: true
                              rfc2136:
                                type: object
                                properties:
                                  nameserver:
                                    type: string
                                    description: The server that takes updates, as HOST:PORT. The default port is
                                      53.
                                  protocol:
                                    type: string
                                    description: "Default: UDP."
                                  tsigKeyName:
                                    type: string
                                    description: The name of the TSIG key.
                                  tsigAlgorithm:
                                    type: string
                                    description: HMACMD5 (default), HMACSHA1, HMACSHA256, HMACSHA384 or HMACSHA512.
                                  tsigSecretSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: The TSIG secret, in base64 as in the configuration of the server.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: Any server that takes dynamic updates, such as BIND.
                                x-kubernetes-preserve-unknown-fields: true
                              cloudflare:
                                type: object
                                properties:
                                  apiTokenSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: An API token that may read zones and edit DNS.
                                    x-kubernetes-preserve-unknown-fields: true
                                  apiKeySecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: The global API key, which needs email.
                                    x-kubernetes-preserve-unknown-fields: true
                                  email:
                                    type: string
                                    description: The address of the account that the API key belongs to.
                                description: Cloudflare.
                                x-kubernetes-preserve-unknown-fields: true
                              cloudDNS:
                                type: object
                                properties:
                                  project:
                                    type: string
                                    description: The id of the project that has the zone.
                                  hostedZoneName:
                                    type: string
                                    description: "The zone's name in Cloud DNS. Default: the zone that DNS names,
                                      and a public one before a private one."
                                  serviceAccountSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: "The key of a service account, as JSON. Default: the operator's own
                                      identity, if its flags allow."
                                    x-kubernetes-preserve-unknown-fields: true
                                description: Google Cloud DNS.
                                x-kubernetes-preserve-unknown-fields: true
                              azureDNS:
                                type: object
                                properties:
                                  subscriptionID:
                                    type: string
                                    description: The subscription that has the zone.
                                  resourceGroupName:
                                    type: string
                                    description: The resource group that has the zone.
                                  hostedZoneName:
                                    type: string
                                    description: "The zone's domain. Default: the zone that DNS names."
                                  zoneType:
                                    type: string
                                    description: "Default: AzurePublicZone."
                                  environment:
                                    type: string
                                    description: "Default: AzurePublicCloud. AzureGermanCloud has closed, and does
                                      not work."
                                  clientID:
                                    type: string
                                    description: "The application id of a service principal. Default: the operator's
                                      own identity, if its flags allow."
                                  clientSecretSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: The secret of that principal.
                                    x-kubernetes-preserve-unknown-fields: true
                                  tenantID:
                                    type: string
                                    description: The tenant of that principal.
                                  managedIdentity:
                                    type: object
                                    properties:
                                      clientID:
                                        type: string
                                        description: "Its client id. Default: AZURE_CLIENT_ID with workload identity."
                                      resourceID:
                                        type: string
                                        description: Its resource id. Only for a node's identity.
                                      tenantID:
                                        type: string
                                        description: "Its tenant. Only for workload identity. Default: AZURE_TENANT_ID."
                                    description: Which of the operator's own identities to use, if its flags allow.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: Azure DNS.
                                x-kubernetes-preserve-unknown-fields: true
                              digitalocean:
                                type: object
                                properties:
                                  tokenSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: A token that may read, create and delete the records of domains.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: DigitalOcean.
                                x-kubernetes-preserve-unknown-fields: true
                              acmeDNS:
                                type: object
                                properties:
                                  host:
                                    type: string
                                    description: The server, without /update.
                                  accountSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        description: "Its key. Default: the only one."
                                    description: JSON that maps each domain to what /register answered for it.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: An acme-dns server, to which a CNAME at _acme-challenge leads.
                                x-kubernetes-preserve-unknown-fields: true
                              webhook:
                                type: object
                                properties:
                                  groupName:
                                    type: string
                                    description: The API group that the solver serves. The operator needs "create"
                                      in it.
                                  solverName:
                                    type: string
                                    description: The name of the solver in that group.
                                  config:
                                    description: Handed to the solver as it is.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: A webhook solver that was written for cert-manager, reached through
                                  the API server.
                                x-kubernetes-preserve-unknown-fields: true
                            description: Proves a name with a TXT record. Only this can prove a wildcard.
                            x-kubernetes-preserve-unknown-fields: true
                          http01:
                            type: object
                            properties:
                              ingress:
                                type: object
                                properties:
                                  ingressClassName:
                                    type: string
                                    description: The class of the temporary Ingress.
                                  class:
                                    type: string
                                    description: Its class, as the annotation kubernetes.io/ingress.class.
                                  name:
                                    type: string
                                    description: An Ingress in the Certificate's namespace to add a path to, in its
                                      place.
                                  ingressTemplate:
                                    type: object
                                    properties:
                                      metadata:
                                        type: object
                                        properties:
                                          labels:
                                            type: object
                                            additionalProperties:
                                              type: string
                                            description: Labels for it.
                                          annotations:
                                            type: object
                                            additionalProperties:
                                              type: string
                                            description: Annotations for it.
                                        description: Its metadata.
                                        x-kubernetes-preserve-unknown-fields: true
                                    description: More for the temporary Ingress.
                                    x-kubernetes-preserve-unknown-fields: true
                                  serviceType:
                                    type: string
                                    description: "The type of the temporary Service. Default: ClusterIP."
                                  podTemplate:
                                    type: object
                                    description: Has no effect, since there is no solver Pod. It is accepted so that
                                      manifests for cert-manager fit.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: An Ingress leads to the operator.
                                x-kubernetes-preserve-unknown-fields: true
                              gatewayHTTPRoute:
                                type: object
                                properties:
                                  parentRefs:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          description: The name of the Gateway.
                                        namespace:
                                          type: string
                                          description: "Default: the Certificate's."
                                        group:
                                          type: string
                                          description: "Default: gateway.networking.k8s.io."
                                        kind:
                                          type: string
                                          description: "Default: Gateway."
                                        sectionName:
                                          type: string
                                          description: One of its listeners, by name.
                                        port:
                                          type: integer
                                          description: One of its listeners, by port.
                                      x-kubernetes-preserve-unknown-fields: true
                                    description: The Gateways that the route attaches to.
                                  labels:
                                    type: object
                                    additionalProperties:
                                      type: string
                                    description: Labels for the route.
                                  serviceType:
                                    type: string
                                    description: "The type of the temporary Service. Default: ClusterIP."
                                  podTemplate:
                                    type: object
                                    description: Has no effect, since there is no solver Pod. It is accepted so that
                                      manifests for cert-manager fit.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: An HTTPRoute leads to the operator.
                                x-kubernetes-preserve-unknown-fields: true
                            description: Proves a name or an address over HTTP. With neither field, or on a
                              folder, you lead port 80 to --http01-address.
                            x-kubernetes-preserve-unknown-fields: true
                          waitInsteadOfSelfCheck:
                            type: string
                            description: Skips the check that the challenge can be seen, and waits this
                              long.
                        description: One way to prove control of a name.
                        x-kubernetes-preserve-unknown-fields: true
                      description: How to prove control of each name.
                  description: An ACME CA, such as Let's Encrypt. Declaring it agrees to the CA's
                    terms of service.
                  x-kubernetes-preserve-unknown-fields: true
                vault:
                  type: object
                  properties:
                    server:
                      type: string
                      description: The server, such as https://vault.example:8200.
                    path:
                      type: string
                      description: The endpoint that signs, such as pki/sign/ROLE.
                    namespace:
                      type: string
                      description: The namespace in Vault.
                    auth:
                      type: object
                      properties:
                        tokenSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                operator's --cluster-resource-namespace.
                            key:
                              type: string
                              description: "Its key. Default: token."
                          description: A token. One that can be renewed is.
                          x-kubernetes-preserve-unknown-fields: true
                        appRole:
                          type: object
                          properties:
                            path:
                              type: string
                              description: "Where the method is mounted. Default: approle."
                            roleId:
                              type: string
                              description: The role id.
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                    operator's --cluster-resource-namespace.
                                key:
                                  type: string
                                  description: "Its key. Default: the only one."
                              description: The secret id.
                              x-kubernetes-preserve-unknown-fields: true
                          description: Logs in with an AppRole.
                          x-kubernetes-preserve-unknown-fields: true
                        kubernetes:
                          type: object
                          properties:
                            mountPath:
                              type: string
                              description: "Default: /v1/auth/kubernetes."
                            role:
                              type: string
                              description: The role to log in as.
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                    operator's --cluster-resource-namespace.
                                key:
                                  type: string
                                  description: "Its key. Default: token."
                              description: A token of a service account.
                              x-kubernetes-preserve-unknown-fields: true
                            serviceAccountRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: A service account beside the issuer's Secrets. It cannot be the
                                    operator's own.
                                audiences:
                                  type: array
                                  items:
                                    type: string
                                    description: An audience.
                                  description: More audiences, beside the URL in server and
                                    vault://NAMESPACE/ISSUER, or vault://ISSUER
                                    for a ClusterIssuer.
                              description: A short-lived token is requested for this account. The operator
                                needs "create" on its "token".
                              x-kubernetes-preserve-unknown-fields: true
                          description: Logs in as a service account.
                          x-kubernetes-preserve-unknown-fields: true
                        clientCertificate:
                          type: object
                          properties:
                            mountPath:
                              type: string
                              description: "Default: /v1/auth/cert."
                            name:
                              type: string
                              description: "The role to log in as. Default: any that fits."
                            secretName:
                              type: string
                              description: "A Secret with tls.crt and tls.key. Default: clientCertSecretRef
                                and clientKeySecretRef."
                          description: Logs in with a client certificate.
                          x-kubernetes-preserve-unknown-fields: true
                        aws:
                          type: object
                          properties:
                            mountPath:
                              type: string
                              description: "Default: /v1/auth/aws."
                            role:
                              type: string
                              description: The role in Vault to log in as.
                            region:
                              type: string
                              description: "Whose STS the login is signed for. Default: AWS_REGION, or
                                us-east-1. With the operator's own credentials,
                                AWS_REGION comes first."
                            serviceAccountRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: A service account beside the issuer's Secrets. It cannot be the
                                    operator's own.
                                audiences:
                                  type: array
                                  items:
                                    type: string
                                    description: An audience.
                                  description: More audiences, beside sts.amazonaws.com.
                              description: A short-lived token is requested for this account. The operator
                                needs "create" on its "token".
                              x-kubernetes-preserve-unknown-fields: true
                            iamRoleArn:
                              type: string
                              description: The IAM role to assume with the token of that account.
                            vaultHeaderValue:
                              type: string
                              description: The method's iam_server_id_header_value, if it has one.
                          description: Logs in as an IAM role. Without serviceAccountRef, that is the
                            operator's own, if its flags allow.
                          x-kubernetes-preserve-unknown-fields: true
                      description: How to log in.
                      x-kubernetes-preserve-unknown-fields: true
                    caBundle:
                      type: string
                      description: "The roots that the server's own certificate must lead to, as PEM
                        in base64. Default: the public roots."
                    caBundleSecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          description: "Its key. Default: ca.crt."
                      description: caBundle, as PEM in a Secret.
                      x-kubernetes-preserve-unknown-fields: true
                    serverName:
                      type: string
                      description: "The name to expect in the server's certificate. Default: its
                        host."
                    clientCertSecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          description: "Its key. Default: tls.crt."
                      description: A certificate for a server that demands one.
                      x-kubernetes-preserve-unknown-fields: true
                    clientKeySecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          description: "Its key. Default: tls.key."
                      description: Its key.
                      x-kubernetes-preserve-unknown-fields: true
                  description: A PKI engine in HashiCorp Vault.
                  x-kubernetes-preserve-unknown-fields: true
              description: How certificates are signed.
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        description: Whether it holds.
                      reason:
                        type: string
                        description: Why, as one of the documented words.
                      message:
                        type: string
                        description: Why, as a sentence, with the cure if one is needed.
                      observedGeneration:
                        description: The generation of the object that this describes.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                    required:
                      - type
                      - status
                  description: Ready, and others when there is something to say.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                notAfter:
                  type: string
                  format: date-time
                  description: When the CA, or one above it, expires.
                nextStepTime:
                  type: string
                  format: date-time
                  description: When the operator has to have looked at it again.
                acme:
                  type: object
                  properties:
                    uri:
                      type: string
                      description: The URL of the account.
                  description: For an acme issuer.
                  x-kubernetes-preserve-unknown-fields: true
                failedAttempts:
                  type: integer
                  description: Failed attempts to use the server since the last success.
                nextAttemptTime:
                  type: string
                  format: date-time
                  description: When the next attempt is made.
                failedInputs:
                  type: string
                  description: A hash of what the last attempt had to work with. If that changes,
                    it is retried at once.
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: certificaterequests.cert-manager.io
spec:
  group: cert-manager.io
  scope: Namespaced
  names:
    kind: CertificateRequest
    plural: certificaterequests
    singular: certificaterequest
    shortNames:
      - cr
      - crs
    categories:
      - cert-manager
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          type: string
        - name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
          type: string
        - name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
          type: string
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          type: object
          description: A CertificateRequest in cert-manager's form, served by Perennial.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                request:
                  type: string
                  description: The signing request, as PEM in base64.
                issuerRef:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The name of the issuer.
                    kind:
                      type: string
                      description: Issuer (default) or ClusterIssuer.
                    group:
                      type: string
                      description: cert-manager.io (default) or perennial.dev. Any other is left to
                        its own signer.
                  description: Who signs it.
                  x-kubernetes-preserve-unknown-fields: true
                duration:
                  type: string
                  description: "The lifetime. Default: 90 days."
                isCA:
                  type: boolean
                  description: Whether it may sign others.
                usages:
                  type: array
                  items:
                    type: string
                  description: "Default: digital signature and key encipherment."
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        description: Whether it holds.
                      reason:
                        type: string
                        description: Why, as one of the documented words.
                      message:
                        type: string
                        description: Why, as a sentence, with the cure if one is needed.
                      observedGeneration:
                        description: The generation of the object that this describes.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                    required:
                      - type
                      - status
                  description: Approved or Denied, and Ready.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                certificate:
                  type: string
                  description: The certificate and its chain, as PEM in base64.
                ca:
                  type: string
                  description: The roots, as PEM in base64.
                failureTime:
                  type: string
                  format: date-time
                  description: When it was given up.
              x-kubernetes-preserve-unknown-fields: true
