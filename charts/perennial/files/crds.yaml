# Made by "npm run generate".
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: certificates.perennial.dev
spec:
  group: perennial.dev
  scope: Namespaced
  names:
    kind: Certificate
    plural: certificates
    singular: certificate
    shortNames:
      - percert
    categories:
      - perennial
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
        - name: Secret
          jsonPath: .spec.secretName
          type: string
        - name: Issuer
          jsonPath: .spec.issuerRef.name
          type: string
        - name: Expires
          jsonPath: .status.notAfter
          type: string
        - name: Renews
          jsonPath: .status.renewalTime
          type: string
        - name: Rotation
          jsonPath: .status.conditions[?(@.type=="Rotating")].reason
          priority: 1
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
          description: Keeps a private key and a valid certificate in a Secret.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                secretName:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  description: The Secret, in this namespace, that gets tls.key, tls.crt and
                    ca.crt.
                issuerRef:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: The name of the issuer.
                    kind:
                      type: string
                      description: "Issuer, ClusterIssuer, or an external issuer's kind. Default:
                        Issuer, in this namespace."
                    group:
                      type: string
                      maxLength: 253
                      description: "The API group of the issuer. Any but ours and cert-manager's is an
                        external issuer's. Default: perennial.dev."
                  required:
                    - name
                  description: Who signs the certificate.
                commonName:
                  type: string
                  maxLength: 64
                  description: The common name (CN). A CA or self-signed certificate with no
                    subject gets the Certificate's name.
                subject:
                  type: object
                  properties:
                    countries:
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: Countries (C), as two-letter codes.
                    provinces:
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: States or provinces (ST).
                    localities:
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: Cities (L).
                    streetAddresses:
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: Street addresses (STREET).
                    postalCodes:
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: Postal codes.
                    organizations:
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: Organizations (O). Kubernetes reads these as the groups of a
                        client.
                    organizationalUnits:
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: Organizational units (OU).
                    serialNumber:
                      type: string
                      maxLength: 64
                      description: The serialNumber attribute of the subject, not the serial of the
                        certificate.
                  description: The other attributes of the subject.
                literalSubject:
                  type: string
                  maxLength: 4096
                  description: The whole subject in RFC 4514 form, such as "CN=api,O=Shop", when
                    its order matters.
                dnsNames:
                  maxItems: 1000
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 2048
                  description: DNS names. Case, order and repeats do not matter.
                ipAddresses:
                  maxItems: 1000
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 2048
                  description: IPv4 and IPv6 addresses.
                uris:
                  maxItems: 1000
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 2048
                  description: URIs, such as SPIFFE ids.
                emailAddresses:
                  maxItems: 1000
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 2048
                  description: Email addresses.
                otherNames:
                  maxItems: 1000
                  type: array
                  items:
                    type: object
                    properties:
                      oid:
                        type: string
                        maxLength: 200
                        description: The type of the name, as a dotted OID.
                      utf8Value:
                        type: string
                        minLength: 1
                        maxLength: 2048
                        description: Its text.
                    required:
                      - oid
                      - utf8Value
                  description: Names of any other type whose value is text, such as a user
                    principal name.
                isCA:
                  type: boolean
                  description: Whether the certificate may sign others. Adds the usage "cert
                    sign".
                usages:
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    enum:
                      - signing
                      - digital signature
                      - content commitment
                      - key encipherment
                      - key agreement
                      - data encipherment
                      - cert sign
                      - crl sign
                      - encipher only
                      - decipher only
                      - any
                      - server auth
                      - client auth
                      - code signing
                      - email protection
                      - s/mime
                      - ipsec end system
                      - ipsec tunnel
                      - ipsec user
                      - timestamping
                      - ocsp signing
                      - microsoft sgc
                      - netscape sgc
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
                          maxItems: 1000
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 2048
                          description: Domains. "example.com" covers itself and all below it;
                            ".example.com" only what is below.
                        ipRanges:
                          maxItems: 1000
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 2048
                          description: Address ranges, such as 10.0.0.0/8.
                        emailAddresses:
                          maxItems: 1000
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 2048
                          description: Mailboxes, or the domains of mailboxes.
                        uriDomains:
                          maxItems: 1000
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 2048
                          description: Hosts of URIs. A leading dot covers the hosts below.
                      description: Names of a type that is listed here must fall under one of its
                        entries.
                    excluded:
                      type: object
                      properties:
                        dnsDomains:
                          maxItems: 1000
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 2048
                          description: Domains. "example.com" covers itself and all below it;
                            ".example.com" only what is below.
                        ipRanges:
                          maxItems: 1000
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 2048
                          description: Address ranges, such as 10.0.0.0/8.
                        emailAddresses:
                          maxItems: 1000
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 2048
                          description: Mailboxes, or the domains of mailboxes.
                        uriDomains:
                          maxItems: 1000
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 2048
                          description: Hosts of URIs. A leading dot covers the hosts below.
                      description: No name may fall under these, even if it is permitted.
                  description: Limits the names that this CA can vouch for.
                signatureAlgorithm:
                  type: string
                  enum:
                    - SHA256WithRSA
                    - SHA384WithRSA
                    - SHA512WithRSA
                    - ECDSAWithSHA256
                    - ECDSAWithSHA384
                    - ECDSAWithSHA512
                    - PureEd25519
                  description: How it is signed. If this fits the certificate's key but not its
                    CA's, the CA uses the same hash.
                duration:
                  type: string
                  maxLength: 64
                  description: The lifetime, such as "90d" (the default) or "1h30m". It ends
                    sooner if its CA does.
                  x-kubernetes-validations:
                    - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                      message: is not a duration. Write "90d" or "2160h".
                    - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                        duration('10s')"
                      message: is too short. Write "10s" or more.
                renewBefore:
                  type: string
                  maxLength: 64
                  description: "How long before expiry to renew. Default, also if this is too
                    large for the issued lifetime: about a third of it."
                  x-kubernetes-validations:
                    - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                      message: is not a duration. Write "90d" or "2160h".
                    - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                        duration('1s')"
                      message: is too short. Write "1s" or more.
                renewBeforePercentage:
                  type: integer
                  minimum: 1
                  maximum: 99
                  description: renewBefore, as a percentage of the issued lifetime.
                renewal:
                  type: object
                  properties:
                    policy:
                      type: string
                      enum:
                        - RenewBefore
                        - Disabled
                      description: "Disabled lets the certificate expire. Default: RenewBefore."
                    windows:
                      maxItems: 20
                      type: array
                      items:
                        type: object
                        properties:
                          cron:
                            type: string
                            minLength: 1
                            maxLength: 200
                            description: "When the window opens: minute, hour, day of month, month, day of
                              week."
                          windowDuration:
                            type: string
                            maxLength: 64
                            description: How long it stays open.
                            x-kubernetes-validations:
                              - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                                message: is not a duration. Write "90d" or "2160h".
                              - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                                  duration('1s')"
                                message: is too short. Write "1s" or more.
                          timezone:
                            type: string
                            minLength: 1
                            maxLength: 64
                            description: "An IANA time zone, such as Europe/Oslo. Default: UTC."
                        required:
                          - cron
                          - windowDuration
                      description: Renewal waits for one of these, unless the certificate would expire
                        first.
                  description: Whether and when the clock renews it.
                rotation:
                  type: object
                  properties:
                    stageFor:
                      type: string
                      maxLength: 64
                      description: "How long a new root is only trusted, before it signs. Default: a
                        quarter of the time left, an hour at most. Never more
                        than half of the time left."
                      x-kubernetes-validations:
                        - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                          message: is not a duration. Write "90d" or "2160h".
                  description: How its root is replaced.
                privateKey:
                  type: object
                  properties:
                    algorithm:
                      type: string
                      enum:
                        - ECDSA
                        - RSA
                        - Ed25519
                      description: "Default: ECDSA, or RSA if size is 2048 or more."
                    size:
                      type: integer
                      description: "In bits. ECDSA: 256 (default), 384 or 521. RSA: 2048 (default) to
                        8192. Ed25519 ignores it."
                    encoding:
                      type: string
                      enum:
                        - PKCS1
                        - PKCS8
                      description: "The format of tls.key. Default: PKCS8. A change keeps the key."
                    rotationPolicy:
                      type: string
                      enum:
                        - Always
                        - Never
                      description: "Whether each issue makes a new key. Default: Always."
                    providerRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: A KeyProvider in the same namespace.
                      required:
                        - name
                      description: "For a CA: the key is made in that provider, and never leaves it. A
                        change is a rotation."
                  description: The private key.
                  x-kubernetes-validations:
                    - rule: "!has(self.size) || (has(self.algorithm) && self.algorithm == 'Ed25519')
                        || (self.size in [256, 384, 521] &&
                        (!has(self.algorithm) || self.algorithm == 'ECDSA')) ||
                        (self.size >= 2048 && self.size <= 8192 && self.size % 8
                        == 0 && (!has(self.algorithm) || self.algorithm ==
                        'RSA'))"
                      message: size does not fit the algorithm. Use 256, 384 or 521 for ECDSA, or a
                        multiple of 8 from 2048 to 8192 for RSA.
                secretTemplate:
                  type: object
                  properties:
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      description: Labels for the Secret.
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                      description: Annotations for the Secret.
                  description: Metadata to keep on the Secret. Keys under perennial.dev/ are
                    reserved.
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
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: A Secret in this namespace.
                            key:
                              type: string
                              maxLength: 253
                              description: "Its key. Default: the only one."
                          required:
                            - name
                          description: The password. A newline at its end is left out.
                        password:
                          type: string
                          minLength: 1
                          maxLength: 1024
                          pattern: ^[ -~]*$
                          description: The password, in plain sight.
                        profile:
                          type: string
                          enum:
                            - LegacyRC2
                            - LegacyDES
                            - Modern2023
                            - Modern2026
                          description: "Default: LegacyDES, which is also written for LegacyRC2.
                            Modern2023 is AES. Modern2026 adds PBMAC1, which
                            needs OpenSSL 3.4 or Java 26."
                      required:
                        - create
                      description: PKCS#12.
                      x-kubernetes-validations:
                        - rule: "!self.create || has(self.password) != has(self.passwordSecretRef)"
                          message: needs exactly one of password and passwordSecretRef.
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
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: A Secret in this namespace.
                            key:
                              type: string
                              maxLength: 253
                              description: "Its key. Default: the only one."
                          required:
                            - name
                          description: The password. A newline at its end is left out.
                        password:
                          type: string
                          minLength: 1
                          maxLength: 1024
                          description: The password, in plain sight.
                        alias:
                          type: string
                          maxLength: 255
                          pattern: ^[ -~]+$
                          description: "The alias of the key. Default: certificate."
                      required:
                        - create
                      description: Java's own format.
                      x-kubernetes-validations:
                        - rule: "!self.create || has(self.password) != has(self.passwordSecretRef)"
                          message: needs exactly one of password and passwordSecretRef.
                  description: The same key, chain and roots for Java. A change here rewrites
                    them, and reissues nothing.
                probes:
                  maxItems: 10
                  type: array
                  items:
                    type: object
                    properties:
                      address:
                        type: string
                        maxLength: 260
                        pattern: ^(?:\[([0-9A-Fa-f:.]+)\]|([-\w.]+)):([1-9][0-9]{0,4})$
                        description: HOST:PORT. On a cluster, it needs "run --probe-addresses".
                      service:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: A Service in this namespace.
                          port:
                            type: integer
                            minimum: 1
                            maximum: 65535
                            description: Its port, as a number.
                        required:
                          - name
                          - port
                        description: Each ready Pod behind this Service.
                      serverName:
                        type: string
                        maxLength: 253
                        pattern: ^[-A-Za-z0-9_.]+$
                        description: "The name to ask for (SNI). Default: the first DNS name."
                      starttls:
                        type: string
                        enum:
                          - postgres
                        description: The protocol to speak before TLS.
                      interval:
                        type: string
                        maxLength: 64
                        description: "How often to connect. Default: 1m."
                        x-kubernetes-validations:
                          - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                            message: is not a duration. Write "90d" or "2160h".
                          - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                              duration('1s')"
                            message: is too short. Write "1s" or more.
                      grace:
                        type: string
                        maxLength: 64
                        description: "How long a server may lack the current certificate. Default: 10m,
                          or half of the time from renewal to expiry if that is
                          less."
                        x-kubernetes-validations:
                          - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                            message: is not a duration. Write "90d" or "2160h".
                    description: A server that should send this certificate.
                    x-kubernetes-validations:
                      - rule: "(has(self.address) ? 1 : 0) + (has(self.service) ? 1 : 0) == 1"
                        message: must have exactly one of address, service.
                  description: Perennial connects to these by TLS, and the condition Served says
                    whether they send the certificate.
                additionalOutputFormats:
                  maxItems: 10
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        enum:
                          - DER
                          - CombinedPEM
                        description: "DER adds key.der. CombinedPEM adds tls-combined.pem: the key, then
                          the chain."
                    required:
                      - type
                  description: More keys for the Secret, with the same contents in other forms.
                encodeUsagesInRequest:
                  type: boolean
                  description: Whether a signing request carries the usages. The selfSigned and ca
                    issuers send no request, so they ignore it.
                revisionHistoryLimit:
                  type: integer
                  minimum: 1
                  description: "How many CertificateRequests are kept, where an external issuer or
                    an approver needs them. Default: 1."
                deletionPolicy:
                  type: string
                  enum:
                    - Orphan
                    - Delete
                    - Revoke
                  description: What happens to the Secret when this is deleted. Orphan (default)
                    keeps it. Delete removes it, if Perennial created it. Revoke
                    revokes the certificate first.
              required:
                - secretName
                - issuerRef
              description: The certificate that is desired.
              x-kubernetes-validations:
                - rule: "!has(self.literalSubject) || !(has(self.commonName) ||
                    has(self.subject))"
                  message: literalSubject cannot be combined with commonName or subject. Move them
                    into it, or remove it.
                - rule: "!has(self.renewBefore) || !has(self.renewBeforePercentage)"
                  message: renewBefore cannot be combined with renewBeforePercentage. Remove one
                    of them.
                - rule: "!has(self.nameConstraints) || (has(self.isCA) && self.isCA)"
                  message: "nameConstraints is only for a CA. Set isCA: true, or remove it."
                - rule: "!has(self.privateKey) || !has(self.privateKey.providerRef) ||
                    (has(self.isCA) && self.isCA)"
                  message: "privateKey.providerRef is only for a CA, since a server needs its key.
                    Set isCA: true, or remove it."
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
                        enum:
                          - "True"
                          - "False"
                          - Unknown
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
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready, Issuing and Rotating. Served with probes, Revocable with
                    deletionPolicy Revoke, Renewable when the next renewal will
                    fail, and RevokedAll after that request. Under an offline
                    issuer, ImportNeeded, CrlExpiring and Imported when there is
                    something to say.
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
                offline:
                  type: object
                  properties:
                    request:
                      type: string
                      description: The signing request, as PEM, until its answer is in the Secret.
                    neededBy:
                      type: string
                      format: date-time
                      description: When its answer is needed. Absent if none is.
                    root:
                      type: string
                      description: The SHA-256 of the root, in lower-case hex. The first import fixes
                        it.
                    chain:
                      type: string
                      description: The certificate that was imported last, and all above it, as PEM.
                    formerRoots:
                      type: string
                      description: Earlier roots that are still trusted, as PEM.
                    crls:
                      type: string
                      description: The imported CRLs as PEM, unless they take more than 16 KiB.
                    crlNextUpdate:
                      type: string
                      format: date-time
                      description: When the first of the CRLs of that chain expires.
                  description: Under an offline issuer.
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
              description: What the Secret holds. It is derived from the Secret, so losing it
                reissues nothing.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: issuers.perennial.dev
spec:
  group: perennial.dev
  scope: Namespaced
  names:
    kind: Issuer
    plural: issuers
    singular: issuer
    shortNames:
      - perissuer
    categories:
      - perennial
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
        - name: Expires
          jsonPath: .status.notAfter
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
          description: Signs the Certificates of its namespace that name it.
          required:
            - spec
          x-kubernetes-validations:
            - rule: "!has(self.spec.podCertificates)"
              message: spec.podCertificates is only for a ClusterIssuer of perennial.dev. Move
                it to one, or remove it.
          properties:
            spec:
              type: object
              properties:
                selfSigned:
                  type: object
                  properties:
                    crlDistributionPoints:
                      maxItems: 20
                      type: array
                      items:
                        type: string
                        maxLength: 2048
                        pattern: ^[A-Za-z][A-Za-z0-9+.-]*:[!-~]+$
                      description: Where clients find the CRL. Goes into each certificate from its
                        next issue.
                  description: Each certificate signs itself. Use it for a root.
                ca:
                  type: object
                  properties:
                    secretName:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: The Secret with the CA's tls.crt and tls.key, and its root in
                        ca.crt. For a ClusterIssuer, it is in the operator's
                        --cluster-resource-namespace.
                    crlDistributionPoints:
                      maxItems: 20
                      type: array
                      items:
                        type: string
                        maxLength: 2048
                        pattern: ^[A-Za-z][A-Za-z0-9+.-]*:[!-~]+$
                      description: Where clients find the CRL. Goes into each certificate from its
                        next issue.
                    ocspServers:
                      maxItems: 20
                      type: array
                      items:
                        type: string
                        maxLength: 2048
                        pattern: ^[A-Za-z][A-Za-z0-9+.-]*:[!-~]+$
                      description: OCSP responders. Goes into each certificate from its next issue.
                    issuingCertificateURLs:
                      maxItems: 20
                      type: array
                      items:
                        type: string
                        maxLength: 2048
                        pattern: ^[A-Za-z][A-Za-z0-9+.-]*:[!-~]+$
                      description: Where clients find the CA's certificate. Goes into each certificate
                        from its next issue.
                  required:
                    - secretName
                  description: "A CA in a Secret signs: one that a Certificate keeps, or one that
                    you bring."
                acme:
                  type: object
                  properties:
                    server:
                      type: string
                      maxLength: 2048
                      pattern: ^https?:\/\/[^\s/@?#]+(\/[!-~]*)?$
                      description: The URL of the CA's directory.
                    privateKeySecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          maxLength: 253
                          description: "Its key. Default: tls.key."
                      required:
                        - name
                      description: The key of the account. It is made if the Secret does not exist.
                    disableAccountKeyGeneration:
                      type: boolean
                      description: Waits for that Secret, and does not make it.
                    email:
                      type: string
                      maxLength: 320
                      description: Where the CA can reach you.
                    externalAccountBinding:
                      type: object
                      properties:
                        keyID:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: The key id that the CA gave you.
                        keySecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                operator's --cluster-resource-namespace.
                            key:
                              type: string
                              maxLength: 253
                              description: "Its key. Default: the only one."
                          required:
                            - name
                          description: The HMAC key that the CA gave you, in base64url.
                        keyAlgorithm:
                          type: string
                          enum:
                            - HS256
                            - HS384
                            - HS512
                          description: "Default: HS256."
                      required:
                        - keyID
                        - keySecretRef
                      description: Ties the account to one that you already have with the CA.
                    caBundle:
                      type: string
                      maxLength: 1048576
                      description: "The roots that the server's own certificate must lead to, as PEM
                        in base64. Default: the public roots."
                    skipTLSVerify:
                      type: boolean
                      description: Trusts any server. Only for trying things out.
                    preferredChain:
                      type: string
                      maxLength: 64
                      description: The common name of the root whose chain to take, if the CA offers
                        one.
                    profile:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: One of the profiles that the CA lists, such as "shortlived".
                    enableDurationFeature:
                      type: boolean
                      description: Asks for the Certificate's duration. Let's Encrypt refuses that.
                    renewalInformationSource:
                      type: string
                      enum:
                        - ARI
                        - None
                      description: ARI (default) lets the CA's renewal information bring a renewal
                        forward.
                    solvers:
                      maxItems: 100
                      type: array
                      items:
                        type: object
                        properties:
                          selector:
                            type: object
                            properties:
                              dnsNames:
                                maxItems: 1000
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 255
                                description: Exactly these names. A wildcard is written with its "*.".
                              dnsZones:
                                maxItems: 1000
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 255
                                description: These domains, and all below them.
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                description: Certificates with these labels.
                            description: What it is for. A match by name beats the longest zone, then the
                              most labels, then the first solver.
                          dns01:
                            type: object
                            properties:
                              cnameStrategy:
                                type: string
                                enum:
                                  - None
                                  - Follow
                                description: "Follow puts the record where a CNAME at _acme-challenge leads.
                                  Default: None."
                              nameservers:
                                maxItems: 20
                                type: array
                                items:
                                  type: string
                                  maxLength: 2048
                                  pattern: ^(https:\/\/[!-~]+|(\[[0-9A-Fa-f:.]+\]|[-A-Za-z0-9_.]+)(:[0-9]{1,5})?)$
                                description: In the place of --dns01-recursive-nameservers. The check then asks
                                  only these.
                              route53:
                                type: object
                                properties:
                                  region:
                                    type: string
                                    maxLength: 64
                                    pattern: ^[-a-z0-9]*$
                                    description: "Chooses the partition and the STS endpoint. Default: AWS_REGION,
                                      or us-east-1."
                                  hostedZoneID:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: "The zone to write to. Default: the public zone with the longest
                                      matching name."
                                  accessKeyID:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The id of an access key.
                                  accessKeyIDSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: The id of an access key, from a Secret.
                                  secretAccessKeySecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: The secret of that key. With no key and no auth, the operator's own
                                      credentials are used, if its flags allow.
                                  role:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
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
                                                maxLength: 253
                                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                                description: A service account beside the issuer's Secrets. It cannot be the
                                                  operator's own.
                                              audiences:
                                                maxItems: 20
                                                type: array
                                                items:
                                                  type: string
                                                  minLength: 1
                                                  maxLength: 2048
                                                  description: An audience.
                                                description: "Default: sts.amazonaws.com."
                                            required:
                                              - name
                                            description: A short-lived token is requested for this account. The operator
                                              needs "create" on its "token".
                                        required:
                                          - serviceAccountRef
                                        description: Assumes the role with a token of a service account.
                                    required:
                                      - kubernetes
                                    description: Credentials without a key.
                                description: Amazon Route 53.
                                x-kubernetes-validations:
                                  - rule: "(has(self.accessKeyID) ? 1 : 0) + (has(self.accessKeyIDSecretRef) ? 1 :
                                      0) + (has(self.auth) ? 1 : 0) <= 1"
                                    message: must have at most one of accessKeyID, accessKeyIDSecretRef, auth.
                              rfc2136:
                                type: object
                                properties:
                                  nameserver:
                                    type: string
                                    maxLength: 2048
                                    pattern: ^(https:\/\/[!-~]+|(\[[0-9A-Fa-f:.]+\]|[-A-Za-z0-9_.]+)(:[0-9]{1,5})?)$
                                    description: The server that takes updates, as HOST:PORT. The default port is
                                      53.
                                  protocol:
                                    type: string
                                    enum:
                                      - TCP
                                      - UDP
                                    description: "Default: UDP."
                                  tsigKeyName:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The name of the TSIG key.
                                  tsigAlgorithm:
                                    type: string
                                    maxLength: 20
                                    pattern: ^[Hh][Mm][Aa][Cc]-?([Mm][Dd]5|[Ss][Hh][Aa](1|256|384|512))$
                                    description: HMACMD5 (default), HMACSHA1, HMACSHA256, HMACSHA384 or HMACSHA512.
                                  tsigSecretSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: The TSIG secret, in base64 as in the configuration of the server.
                                required:
                                  - nameserver
                                description: Any server that takes dynamic updates, such as BIND.
                              cloudflare:
                                type: object
                                properties:
                                  apiTokenSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: An API token that may read zones and edit DNS.
                                  apiKeySecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: The global API key, which needs email.
                                  email:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The address of the account that the API key belongs to.
                                description: Cloudflare.
                                x-kubernetes-validations:
                                  - rule: "(has(self.apiTokenSecretRef) ? 1 : 0) + (has(self.apiKeySecretRef) ? 1 :
                                      0) == 1"
                                    message: must have exactly one of apiTokenSecretRef, apiKeySecretRef.
                              cloudDNS:
                                type: object
                                properties:
                                  project:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The id of the project that has the zone.
                                  hostedZoneName:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: "The zone's name in Cloud DNS. Default: the zone that DNS names,
                                      and a public one before a private one."
                                  serviceAccountSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: "The key of a service account, as JSON. Default: the operator's own
                                      identity, if its flags allow."
                                required:
                                  - project
                                description: Google Cloud DNS.
                              azureDNS:
                                type: object
                                properties:
                                  subscriptionID:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The subscription that has the zone.
                                  resourceGroupName:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The resource group that has the zone.
                                  hostedZoneName:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: "The zone's domain. Default: the zone that DNS names."
                                  zoneType:
                                    type: string
                                    enum:
                                      - AzurePublicZone
                                      - AzurePrivateZone
                                    description: "Default: AzurePublicZone."
                                  environment:
                                    type: string
                                    enum:
                                      - AzurePublicCloud
                                      - AzureChinaCloud
                                      - AzureGermanCloud
                                      - AzureUSGovernmentCloud
                                    description: "Default: AzurePublicCloud. AzureGermanCloud has closed, and does
                                      not work."
                                  clientID:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: "The application id of a service principal. Default: the operator's
                                      own identity, if its flags allow."
                                  clientSecretSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: The secret of that principal.
                                  tenantID:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The tenant of that principal.
                                  managedIdentity:
                                    type: object
                                    properties:
                                      clientID:
                                        type: string
                                        minLength: 1
                                        maxLength: 2048
                                        description: "Its client id. Default: AZURE_CLIENT_ID with workload identity."
                                      resourceID:
                                        type: string
                                        minLength: 1
                                        maxLength: 2048
                                        description: Its resource id. Only for a node's identity.
                                      tenantID:
                                        type: string
                                        minLength: 1
                                        maxLength: 2048
                                        description: "Its tenant. Only for workload identity. Default: AZURE_TENANT_ID."
                                    description: Which of the operator's own identities to use, if its flags allow.
                                    x-kubernetes-validations:
                                      - rule: "(has(self.clientID) ? 1 : 0) + (has(self.resourceID) ? 1 : 0) <= 1"
                                        message: must have at most one of clientID, resourceID.
                                required:
                                  - subscriptionID
                                  - resourceGroupName
                                description: Azure DNS.
                                x-kubernetes-validations:
                                  - rule: "(has(self.clientID) ? 1 : 0) + (has(self.managedIdentity) ? 1 : 0) <= 1"
                                    message: must have at most one of clientID, managedIdentity.
                              digitalocean:
                                type: object
                                properties:
                                  tokenSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: A token that may read, create and delete the records of domains.
                                required:
                                  - tokenSecretRef
                                description: DigitalOcean.
                              acmeDNS:
                                type: object
                                properties:
                                  host:
                                    type: string
                                    maxLength: 2048
                                    pattern: ^https?:\/\/[^\s/@?#]+(\/[!-~]*)?$
                                    description: The server, without /update.
                                  accountSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: JSON that maps each domain to what /register answered for it.
                                required:
                                  - host
                                  - accountSecretRef
                                description: An acme-dns server, to which a CNAME at _acme-challenge leads.
                              webhook:
                                type: object
                                properties:
                                  groupName:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    description: The API group that the solver serves. The operator needs "create"
                                      in it.
                                  solverName:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                                    description: The name of the solver in that group.
                                  config:
                                    description: Handed to the solver as it is.
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                  - groupName
                                  - solverName
                                description: A webhook solver that was written for cert-manager, reached through
                                  the API server.
                              custom:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The name that the program gave it.
                                  config:
                                    type: object
                                    description: Handed to it as it is.
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                  - name
                                description: A DNS provider that a program brings when it embeds the operator.
                            description: Proves a name with a TXT record. Only this can prove a wildcard.
                            x-kubernetes-validations:
                              - rule: "(has(self.route53) ? 1 : 0) + (has(self.rfc2136) ? 1 : 0) +
                                  (has(self.cloudflare) ? 1 : 0) +
                                  (has(self.cloudDNS) ? 1 : 0) +
                                  (has(self.azureDNS) ? 1 : 0) +
                                  (has(self.digitalocean) ? 1 : 0) +
                                  (has(self.acmeDNS) ? 1 : 0) +
                                  (has(self.webhook) ? 1 : 0) +
                                  (has(self.custom) ? 1 : 0) == 1"
                                message: must have exactly one of route53, rfc2136, cloudflare, cloudDNS,
                                  azureDNS, digitalocean, acmeDNS, webhook,
                                  custom.
                          http01:
                            type: object
                            properties:
                              ingress:
                                type: object
                                properties:
                                  ingressClassName:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    description: The class of the temporary Ingress.
                                  class:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: Its class, as the annotation kubernetes.io/ingress.class.
                                  name:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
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
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            description: Labels for it.
                                          annotations:
                                            type: object
                                            additionalProperties:
                                              type: string
                                            description: Annotations for it.
                                        description: Its metadata.
                                    description: More for the temporary Ingress.
                                  serviceType:
                                    type: string
                                    enum:
                                      - ClusterIP
                                      - NodePort
                                    description: "The type of the temporary Service. Default: ClusterIP."
                                  podTemplate:
                                    type: object
                                    description: Has no effect, since there is no solver Pod. It is accepted so that
                                      manifests for cert-manager fit.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: An Ingress leads to the operator.
                                x-kubernetes-validations:
                                  - rule: "(has(self.ingressClassName) ? 1 : 0) + (has(self.class) ? 1 : 0) +
                                      (has(self.name) ? 1 : 0) <= 1"
                                    message: must have at most one of ingressClassName, class, name.
                              gatewayHTTPRoute:
                                type: object
                                properties:
                                  parentRefs:
                                    maxItems: 32
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          minLength: 1
                                          maxLength: 2048
                                          description: The name of the Gateway.
                                        namespace:
                                          type: string
                                          minLength: 1
                                          maxLength: 2048
                                          description: "Default: the Certificate's."
                                        group:
                                          type: string
                                          maxLength: 253
                                          description: "Default: gateway.networking.k8s.io."
                                        kind:
                                          type: string
                                          minLength: 1
                                          maxLength: 2048
                                          description: "Default: Gateway."
                                        sectionName:
                                          type: string
                                          minLength: 1
                                          maxLength: 2048
                                          description: One of its listeners, by name.
                                        port:
                                          type: integer
                                          minimum: 1
                                          maximum: 65535
                                          description: One of its listeners, by port.
                                      required:
                                        - name
                                    description: The Gateways that the route attaches to.
                                  labels:
                                    type: object
                                    additionalProperties:
                                      type: string
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    description: Labels for the route.
                                  serviceType:
                                    type: string
                                    enum:
                                      - ClusterIP
                                      - NodePort
                                    description: "The type of the temporary Service. Default: ClusterIP."
                                  podTemplate:
                                    type: object
                                    description: Has no effect, since there is no solver Pod. It is accepted so that
                                      manifests for cert-manager fit.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: An HTTPRoute leads to the operator.
                            description: Proves a name or an address over HTTP. With neither field, or on a
                              folder, you lead port 80 to --http01-address.
                            x-kubernetes-validations:
                              - rule: "(has(self.ingress) ? 1 : 0) + (has(self.gatewayHTTPRoute) ? 1 : 0) <= 1"
                                message: must have at most one of ingress, gatewayHTTPRoute.
                          waitInsteadOfSelfCheck:
                            type: string
                            maxLength: 64
                            description: Skips the check that the challenge can be seen, and waits this
                              long.
                            x-kubernetes-validations:
                              - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                                message: is not a duration. Write "90d" or "2160h".
                        description: One way to prove control of a name.
                        x-kubernetes-validations:
                          - rule: "(has(self.dns01) ? 1 : 0) + (has(self.http01) ? 1 : 0) == 1"
                            message: must have exactly one of dns01, http01.
                      description: How to prove control of each name.
                  required:
                    - server
                    - privateKeySecretRef
                  description: An ACME CA, such as Let's Encrypt. Declaring it agrees to the CA's
                    terms of service.
                vault:
                  type: object
                  properties:
                    server:
                      type: string
                      maxLength: 2048
                      pattern: ^https?:\/\/[^\s/@?#]+(\/[!-~]*)?$
                      description: The server, such as https://vault.example:8200.
                    path:
                      type: string
                      maxLength: 1024
                      pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                      description: The endpoint that signs, such as pki/sign/ROLE.
                    namespace:
                      type: string
                      maxLength: 1024
                      pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                      description: The namespace in Vault.
                    auth:
                      type: object
                      properties:
                        tokenSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                operator's --cluster-resource-namespace.
                            key:
                              type: string
                              maxLength: 253
                              description: "Its key. Default: token."
                          required:
                            - name
                          description: A token. One that can be renewed is.
                        appRole:
                          type: object
                          properties:
                            path:
                              type: string
                              maxLength: 1024
                              pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                              description: "Where the method is mounted. Default: approle."
                            roleId:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The role id.
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                    operator's --cluster-resource-namespace.
                                key:
                                  type: string
                                  maxLength: 253
                                  description: "Its key. Default: the only one."
                              required:
                                - name
                              description: The secret id.
                          required:
                            - roleId
                            - secretRef
                          description: Logs in with an AppRole.
                        kubernetes:
                          type: object
                          properties:
                            mountPath:
                              type: string
                              maxLength: 1024
                              pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                              description: "Default: /v1/auth/kubernetes."
                            role:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The role to log in as.
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                    operator's --cluster-resource-namespace.
                                key:
                                  type: string
                                  maxLength: 253
                                  description: "Its key. Default: token."
                              required:
                                - name
                              description: A token of a service account.
                            serviceAccountRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: A service account beside the issuer's Secrets. It cannot be the
                                    operator's own.
                                audiences:
                                  maxItems: 20
                                  type: array
                                  items:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: An audience.
                                  description: More audiences, beside the URL in server and
                                    vault://NAMESPACE/ISSUER, or vault://ISSUER
                                    for a ClusterIssuer.
                              required:
                                - name
                              description: A short-lived token is requested for this account. The operator
                                needs "create" on its "token".
                          required:
                            - role
                          description: Logs in as a service account.
                          x-kubernetes-validations:
                            - rule: "(has(self.secretRef) ? 1 : 0) + (has(self.serviceAccountRef) ? 1 : 0) ==
                                1"
                              message: must have exactly one of secretRef, serviceAccountRef.
                        clientCertificate:
                          type: object
                          properties:
                            mountPath:
                              type: string
                              maxLength: 1024
                              pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                              description: "Default: /v1/auth/cert."
                            name:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: "The role to log in as. Default: any that fits."
                            secretName:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: "A Secret with tls.crt and tls.key. Default: clientCertSecretRef
                                and clientKeySecretRef."
                          description: Logs in with a client certificate.
                        aws:
                          type: object
                          properties:
                            mountPath:
                              type: string
                              maxLength: 1024
                              pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                              description: "Default: /v1/auth/aws."
                            role:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The role in Vault to log in as.
                            region:
                              type: string
                              maxLength: 64
                              pattern: ^[-a-z0-9]*$
                              description: "Whose STS the login is signed for. Default: AWS_REGION, or
                                us-east-1. With the operator's own credentials,
                                AWS_REGION comes first."
                            serviceAccountRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: A service account beside the issuer's Secrets. It cannot be the
                                    operator's own.
                                audiences:
                                  maxItems: 20
                                  type: array
                                  items:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: An audience.
                                  description: More audiences, beside sts.amazonaws.com.
                              required:
                                - name
                              description: A short-lived token is requested for this account. The operator
                                needs "create" on its "token".
                            iamRoleArn:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The IAM role to assume with the token of that account.
                            vaultHeaderValue:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The method's iam_server_id_header_value, if it has one.
                          required:
                            - role
                          description: Logs in as an IAM role. Without serviceAccountRef, that is the
                            operator's own, if its flags allow.
                      description: How to log in.
                      x-kubernetes-validations:
                        - rule: "(has(self.tokenSecretRef) ? 1 : 0) + (has(self.appRole) ? 1 : 0) +
                            (has(self.kubernetes) ? 1 : 0) +
                            (has(self.clientCertificate) ? 1 : 0) +
                            (has(self.aws) ? 1 : 0) == 1"
                          message: must have exactly one of tokenSecretRef, appRole, kubernetes,
                            clientCertificate, aws.
                    caBundle:
                      type: string
                      maxLength: 1048576
                      description: "The roots that the server's own certificate must lead to, as PEM
                        in base64. Default: the public roots."
                    caBundleSecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          maxLength: 253
                          description: "Its key. Default: ca.crt."
                      required:
                        - name
                      description: caBundle, as PEM in a Secret.
                    serverName:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: "The name to expect in the server's certificate. Default: its
                        host."
                    clientCertSecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          maxLength: 253
                          description: "Its key. Default: tls.crt."
                      required:
                        - name
                      description: A certificate for a server that demands one.
                    clientKeySecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          maxLength: 253
                          description: "Its key. Default: tls.key."
                      required:
                        - name
                      description: Its key.
                  required:
                    - server
                    - path
                    - auth
                  description: A PKI engine in HashiCorp Vault.
                  x-kubernetes-validations:
                    - rule: "(has(self.caBundle) ? 1 : 0) + (has(self.caBundleSecretRef) ? 1 : 0) <=
                        1"
                      message: must have at most one of caBundle, caBundleSecretRef.
                cfssl:
                  type: object
                  properties:
                    url:
                      type: string
                      maxLength: 2048
                      pattern: ^https?:\/\/[^\s/@?#]+(\/[!-~]*)?$
                      description: The server, without /api/v1/cfssl.
                    label:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: Which of its signers, if it has several.
                    profile:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: The signing profile. It decides the lifetime and the usages.
                    authKeySecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          maxLength: 253
                          description: "Its key. Default: key."
                      required:
                        - name
                      description: The profile's auth key, in hex. With it, requests go to authsign.
                    caBundle:
                      type: string
                      maxLength: 1048576
                      description: "The roots that the server's own certificate must lead to, as PEM
                        in base64. Default: the public roots."
                  required:
                    - url
                  description: A CFSSL server.
                offline:
                  type: object
                  properties: {}
                  description: A person carries each request to a CA that is on no network, with
                    "perennial csr" and "perennial import".
                custom:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: The name that the program gave it.
                    config:
                      type: object
                      description: Handed to it as it is.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - name
                  description: An issuer that a program brings when it embeds the operator.
                policy:
                  type: object
                  properties:
                    namespaces:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: "Who may ask. Default: every namespace."
                    dnsNames:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: The DNS names and common names that it signs. "*" is one label, and
                        "$(namespace)" the namespace that asks.
                    commonNames:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: Common names beside those. "*" is a run of letters, digits, "-",
                        "_", "." and "~".
                    uris:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: URIs, as patterns like those of commonNames.
                    emailAddresses:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: Email addresses, as such patterns.
                    ipRanges:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        maxLength: 64
                        pattern: ^[0-9A-Fa-f:.]+\/[0-9]{1,3}$
                      description: IP addresses, as ranges such as 10.0.0.0/8.
                    otherNames:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: Other names, each as OID=PATTERN.
                    organizations:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: Organizations (O), as patterns. Kubernetes reads these as the
                        groups of a client.
                    subjectAttributes:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: The rest of a subject, each as TYPE=PATTERN, such as "OU=*" or
                        "C=NO".
                    usages:
                      minItems: 1
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        enum:
                          - signing
                          - digital signature
                          - content commitment
                          - key encipherment
                          - key agreement
                          - data encipherment
                          - cert sign
                          - crl sign
                          - encipher only
                          - decipher only
                          - any
                          - server auth
                          - client auth
                          - code signing
                          - email protection
                          - s/mime
                          - ipsec end system
                          - ipsec tunnel
                          - ipsec user
                          - timestamping
                          - ocsp signing
                          - microsoft sgc
                          - netscape sgc
                      description: 'The usages that it signs, default ones included. Default: all but
                        "ocsp signing" and "any", and without allowCA, "cert
                        sign" and "crl sign".'
                    keys:
                      minItems: 1
                      maxItems: 10
                      type: array
                      items:
                        type: object
                        properties:
                          algorithm:
                            type: string
                            enum:
                              - ECDSA
                              - RSA
                              - Ed25519
                            description: An algorithm that is allowed.
                          minSize:
                            type: integer
                            minimum: 1
                            maximum: 8192
                            description: Its least size, in bits. Ed25519 ignores it.
                        required:
                          - algorithm
                      description: "The keys that it signs for. Default: every key."
                    allowCA:
                      type: boolean
                      description: Whether it signs CAs. Nothing in this policy binds what they sign.
                    maxDuration:
                      type: string
                      maxLength: 64
                      description: The longest lifetime that may be asked for.
                      x-kubernetes-validations:
                        - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                          message: is not a duration. Write "90d" or "2160h".
                        - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                            duration('10s')"
                          message: is too short. Write "10s" or more.
                  description: Limits what it signs. It denies every name, subject attribute and
                    CA that it does not allow.
                podCertificates:
                  type: object
                  properties:
                    trustDomain:
                      type: string
                      maxLength: 255
                      pattern: ^[-a-z0-9_]+(\.[-a-z0-9_]+)*$
                      description: A Pod gets the name spiffe://TRUST_DOMAIN/ns/NAMESPACE/sa/ACCOUNT.
                    namespaces:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: "Whose Pods are served. Default: every namespace."
                    duration:
                      type: string
                      maxLength: 64
                      description: "The lifetime, an hour or more. A volume's maxExpirationSeconds
                        shortens it. Default: 24h."
                      x-kubernetes-validations:
                        - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                          message: is not a duration. Write "90d" or "2160h".
                        - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                            duration('3600s')"
                          message: is too short. Write "3600s" or more.
                  required:
                    - trustDomain
                  description: "For a ClusterIssuer with ca: it signs for Pods, as the signer
                    perennial.dev/NAME, and refuses everyone else a CA or a URI
                    in the trust domain. The policy does not apply to Pods."
                  x-kubernetes-validations:
                    - rule: "!has(self.duration) || !self.duration.matches('^[0-5]?[0-9]m$')"
                      message: duration is too short. Write "1h" or more.
                trustSecretName:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  description: A Secret to keep with the issuer's roots in ca.crt, the CRLs of a
                    ca issuer in ca.crl, and no key.
              description: How certificates are signed.
              x-kubernetes-validations:
                - rule: "[has(self.selfSigned), has(self.ca), has(self.acme), has(self.vault),
                    has(self.cfssl), has(self.offline),
                    has(self.custom)].exists_one(set, set)"
                  message: 'must have exactly one of selfSigned, ca, acme, vault, cfssl, offline,
                    custom. For a root, write "selfSigned: {}", or "offline: {}"
                    for one in a safe.'
                - rule: "!has(self.trustSecretName) || !(has(self.selfSigned) || has(self.acme) ||
                    has(self.offline))"
                  message: trustSecretName is not for selfSigned or offline, where each
                    certificate has a root of its own, or for acme, which does
                    not tell its roots. Remove it, or set it on a ca issuer
                    below.
                - rule: "!has(self.podCertificates) || has(self.ca)"
                  message: podCertificates is only for a ca issuer. Have the other issuer sign an
                    intermediate, and sign for Pods with that.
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
                        enum:
                          - "True"
                          - "False"
                          - Unknown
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
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready, Expiring for a CA, Published with a trustSecretName, and
                    SignsPods and Exclusive with podCertificates. Anchored,
                    Recorded, RevocationsFilling and Spreading only when there
                    is something to say.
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
              description: Whether the issuer can sign.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterissuers.perennial.dev
spec:
  group: perennial.dev
  scope: Cluster
  names:
    kind: ClusterIssuer
    plural: clusterissuers
    singular: clusterissuer
    shortNames:
      - perclusterissuer
    categories:
      - perennial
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
        - name: Expires
          jsonPath: .status.notAfter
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
          description: Signs the Certificates of any namespace that name it.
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
                      maxItems: 20
                      type: array
                      items:
                        type: string
                        maxLength: 2048
                        pattern: ^[A-Za-z][A-Za-z0-9+.-]*:[!-~]+$
                      description: Where clients find the CRL. Goes into each certificate from its
                        next issue.
                  description: Each certificate signs itself. Use it for a root.
                ca:
                  type: object
                  properties:
                    secretName:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: The Secret with the CA's tls.crt and tls.key, and its root in
                        ca.crt. For a ClusterIssuer, it is in the operator's
                        --cluster-resource-namespace.
                    crlDistributionPoints:
                      maxItems: 20
                      type: array
                      items:
                        type: string
                        maxLength: 2048
                        pattern: ^[A-Za-z][A-Za-z0-9+.-]*:[!-~]+$
                      description: Where clients find the CRL. Goes into each certificate from its
                        next issue.
                    ocspServers:
                      maxItems: 20
                      type: array
                      items:
                        type: string
                        maxLength: 2048
                        pattern: ^[A-Za-z][A-Za-z0-9+.-]*:[!-~]+$
                      description: OCSP responders. Goes into each certificate from its next issue.
                    issuingCertificateURLs:
                      maxItems: 20
                      type: array
                      items:
                        type: string
                        maxLength: 2048
                        pattern: ^[A-Za-z][A-Za-z0-9+.-]*:[!-~]+$
                      description: Where clients find the CA's certificate. Goes into each certificate
                        from its next issue.
                  required:
                    - secretName
                  description: "A CA in a Secret signs: one that a Certificate keeps, or one that
                    you bring."
                acme:
                  type: object
                  properties:
                    server:
                      type: string
                      maxLength: 2048
                      pattern: ^https?:\/\/[^\s/@?#]+(\/[!-~]*)?$
                      description: The URL of the CA's directory.
                    privateKeySecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          maxLength: 253
                          description: "Its key. Default: tls.key."
                      required:
                        - name
                      description: The key of the account. It is made if the Secret does not exist.
                    disableAccountKeyGeneration:
                      type: boolean
                      description: Waits for that Secret, and does not make it.
                    email:
                      type: string
                      maxLength: 320
                      description: Where the CA can reach you.
                    externalAccountBinding:
                      type: object
                      properties:
                        keyID:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: The key id that the CA gave you.
                        keySecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                operator's --cluster-resource-namespace.
                            key:
                              type: string
                              maxLength: 253
                              description: "Its key. Default: the only one."
                          required:
                            - name
                          description: The HMAC key that the CA gave you, in base64url.
                        keyAlgorithm:
                          type: string
                          enum:
                            - HS256
                            - HS384
                            - HS512
                          description: "Default: HS256."
                      required:
                        - keyID
                        - keySecretRef
                      description: Ties the account to one that you already have with the CA.
                    caBundle:
                      type: string
                      maxLength: 1048576
                      description: "The roots that the server's own certificate must lead to, as PEM
                        in base64. Default: the public roots."
                    skipTLSVerify:
                      type: boolean
                      description: Trusts any server. Only for trying things out.
                    preferredChain:
                      type: string
                      maxLength: 64
                      description: The common name of the root whose chain to take, if the CA offers
                        one.
                    profile:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: One of the profiles that the CA lists, such as "shortlived".
                    enableDurationFeature:
                      type: boolean
                      description: Asks for the Certificate's duration. Let's Encrypt refuses that.
                    renewalInformationSource:
                      type: string
                      enum:
                        - ARI
                        - None
                      description: ARI (default) lets the CA's renewal information bring a renewal
                        forward.
                    solvers:
                      maxItems: 100
                      type: array
                      items:
                        type: object
                        properties:
                          selector:
                            type: object
                            properties:
                              dnsNames:
                                maxItems: 1000
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 255
                                description: Exactly these names. A wildcard is written with its "*.".
                              dnsZones:
                                maxItems: 1000
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 255
                                description: These domains, and all below them.
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                description: Certificates with these labels.
                            description: What it is for. A match by name beats the longest zone, then the
                              most labels, then the first solver.
                          dns01:
                            type: object
                            properties:
                              cnameStrategy:
                                type: string
                                enum:
                                  - None
                                  - Follow
                                description: "Follow puts the record where a CNAME at _acme-challenge leads.
                                  Default: None."
                              nameservers:
                                maxItems: 20
                                type: array
                                items:
                                  type: string
                                  maxLength: 2048
                                  pattern: ^(https:\/\/[!-~]+|(\[[0-9A-Fa-f:.]+\]|[-A-Za-z0-9_.]+)(:[0-9]{1,5})?)$
                                description: In the place of --dns01-recursive-nameservers. The check then asks
                                  only these.
                              route53:
                                type: object
                                properties:
                                  region:
                                    type: string
                                    maxLength: 64
                                    pattern: ^[-a-z0-9]*$
                                    description: "Chooses the partition and the STS endpoint. Default: AWS_REGION,
                                      or us-east-1."
                                  hostedZoneID:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: "The zone to write to. Default: the public zone with the longest
                                      matching name."
                                  accessKeyID:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The id of an access key.
                                  accessKeyIDSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: The id of an access key, from a Secret.
                                  secretAccessKeySecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: The secret of that key. With no key and no auth, the operator's own
                                      credentials are used, if its flags allow.
                                  role:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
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
                                                maxLength: 253
                                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                                description: A service account beside the issuer's Secrets. It cannot be the
                                                  operator's own.
                                              audiences:
                                                maxItems: 20
                                                type: array
                                                items:
                                                  type: string
                                                  minLength: 1
                                                  maxLength: 2048
                                                  description: An audience.
                                                description: "Default: sts.amazonaws.com."
                                            required:
                                              - name
                                            description: A short-lived token is requested for this account. The operator
                                              needs "create" on its "token".
                                        required:
                                          - serviceAccountRef
                                        description: Assumes the role with a token of a service account.
                                    required:
                                      - kubernetes
                                    description: Credentials without a key.
                                description: Amazon Route 53.
                                x-kubernetes-validations:
                                  - rule: "(has(self.accessKeyID) ? 1 : 0) + (has(self.accessKeyIDSecretRef) ? 1 :
                                      0) + (has(self.auth) ? 1 : 0) <= 1"
                                    message: must have at most one of accessKeyID, accessKeyIDSecretRef, auth.
                              rfc2136:
                                type: object
                                properties:
                                  nameserver:
                                    type: string
                                    maxLength: 2048
                                    pattern: ^(https:\/\/[!-~]+|(\[[0-9A-Fa-f:.]+\]|[-A-Za-z0-9_.]+)(:[0-9]{1,5})?)$
                                    description: The server that takes updates, as HOST:PORT. The default port is
                                      53.
                                  protocol:
                                    type: string
                                    enum:
                                      - TCP
                                      - UDP
                                    description: "Default: UDP."
                                  tsigKeyName:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The name of the TSIG key.
                                  tsigAlgorithm:
                                    type: string
                                    maxLength: 20
                                    pattern: ^[Hh][Mm][Aa][Cc]-?([Mm][Dd]5|[Ss][Hh][Aa](1|256|384|512))$
                                    description: HMACMD5 (default), HMACSHA1, HMACSHA256, HMACSHA384 or HMACSHA512.
                                  tsigSecretSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: The TSIG secret, in base64 as in the configuration of the server.
                                required:
                                  - nameserver
                                description: Any server that takes dynamic updates, such as BIND.
                              cloudflare:
                                type: object
                                properties:
                                  apiTokenSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: An API token that may read zones and edit DNS.
                                  apiKeySecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: The global API key, which needs email.
                                  email:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The address of the account that the API key belongs to.
                                description: Cloudflare.
                                x-kubernetes-validations:
                                  - rule: "(has(self.apiTokenSecretRef) ? 1 : 0) + (has(self.apiKeySecretRef) ? 1 :
                                      0) == 1"
                                    message: must have exactly one of apiTokenSecretRef, apiKeySecretRef.
                              cloudDNS:
                                type: object
                                properties:
                                  project:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The id of the project that has the zone.
                                  hostedZoneName:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: "The zone's name in Cloud DNS. Default: the zone that DNS names,
                                      and a public one before a private one."
                                  serviceAccountSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: "The key of a service account, as JSON. Default: the operator's own
                                      identity, if its flags allow."
                                required:
                                  - project
                                description: Google Cloud DNS.
                              azureDNS:
                                type: object
                                properties:
                                  subscriptionID:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The subscription that has the zone.
                                  resourceGroupName:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The resource group that has the zone.
                                  hostedZoneName:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: "The zone's domain. Default: the zone that DNS names."
                                  zoneType:
                                    type: string
                                    enum:
                                      - AzurePublicZone
                                      - AzurePrivateZone
                                    description: "Default: AzurePublicZone."
                                  environment:
                                    type: string
                                    enum:
                                      - AzurePublicCloud
                                      - AzureChinaCloud
                                      - AzureGermanCloud
                                      - AzureUSGovernmentCloud
                                    description: "Default: AzurePublicCloud. AzureGermanCloud has closed, and does
                                      not work."
                                  clientID:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: "The application id of a service principal. Default: the operator's
                                      own identity, if its flags allow."
                                  clientSecretSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: The secret of that principal.
                                  tenantID:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The tenant of that principal.
                                  managedIdentity:
                                    type: object
                                    properties:
                                      clientID:
                                        type: string
                                        minLength: 1
                                        maxLength: 2048
                                        description: "Its client id. Default: AZURE_CLIENT_ID with workload identity."
                                      resourceID:
                                        type: string
                                        minLength: 1
                                        maxLength: 2048
                                        description: Its resource id. Only for a node's identity.
                                      tenantID:
                                        type: string
                                        minLength: 1
                                        maxLength: 2048
                                        description: "Its tenant. Only for workload identity. Default: AZURE_TENANT_ID."
                                    description: Which of the operator's own identities to use, if its flags allow.
                                    x-kubernetes-validations:
                                      - rule: "(has(self.clientID) ? 1 : 0) + (has(self.resourceID) ? 1 : 0) <= 1"
                                        message: must have at most one of clientID, resourceID.
                                required:
                                  - subscriptionID
                                  - resourceGroupName
                                description: Azure DNS.
                                x-kubernetes-validations:
                                  - rule: "(has(self.clientID) ? 1 : 0) + (has(self.managedIdentity) ? 1 : 0) <= 1"
                                    message: must have at most one of clientID, managedIdentity.
                              digitalocean:
                                type: object
                                properties:
                                  tokenSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: A token that may read, create and delete the records of domains.
                                required:
                                  - tokenSecretRef
                                description: DigitalOcean.
                              acmeDNS:
                                type: object
                                properties:
                                  host:
                                    type: string
                                    maxLength: 2048
                                    pattern: ^https?:\/\/[^\s/@?#]+(\/[!-~]*)?$
                                    description: The server, without /update.
                                  accountSecretRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                          operator's
                                          --cluster-resource-namespace.
                                      key:
                                        type: string
                                        maxLength: 253
                                        description: "Its key. Default: the only one."
                                    required:
                                      - name
                                    description: JSON that maps each domain to what /register answered for it.
                                required:
                                  - host
                                  - accountSecretRef
                                description: An acme-dns server, to which a CNAME at _acme-challenge leads.
                              webhook:
                                type: object
                                properties:
                                  groupName:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    description: The API group that the solver serves. The operator needs "create"
                                      in it.
                                  solverName:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                                    description: The name of the solver in that group.
                                  config:
                                    description: Handed to the solver as it is.
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                  - groupName
                                  - solverName
                                description: A webhook solver that was written for cert-manager, reached through
                                  the API server.
                              custom:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: The name that the program gave it.
                                  config:
                                    type: object
                                    description: Handed to it as it is.
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                  - name
                                description: A DNS provider that a program brings when it embeds the operator.
                            description: Proves a name with a TXT record. Only this can prove a wildcard.
                            x-kubernetes-validations:
                              - rule: "(has(self.route53) ? 1 : 0) + (has(self.rfc2136) ? 1 : 0) +
                                  (has(self.cloudflare) ? 1 : 0) +
                                  (has(self.cloudDNS) ? 1 : 0) +
                                  (has(self.azureDNS) ? 1 : 0) +
                                  (has(self.digitalocean) ? 1 : 0) +
                                  (has(self.acmeDNS) ? 1 : 0) +
                                  (has(self.webhook) ? 1 : 0) +
                                  (has(self.custom) ? 1 : 0) == 1"
                                message: must have exactly one of route53, rfc2136, cloudflare, cloudDNS,
                                  azureDNS, digitalocean, acmeDNS, webhook,
                                  custom.
                          http01:
                            type: object
                            properties:
                              ingress:
                                type: object
                                properties:
                                  ingressClassName:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    description: The class of the temporary Ingress.
                                  class:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: Its class, as the annotation kubernetes.io/ingress.class.
                                  name:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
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
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            description: Labels for it.
                                          annotations:
                                            type: object
                                            additionalProperties:
                                              type: string
                                            description: Annotations for it.
                                        description: Its metadata.
                                    description: More for the temporary Ingress.
                                  serviceType:
                                    type: string
                                    enum:
                                      - ClusterIP
                                      - NodePort
                                    description: "The type of the temporary Service. Default: ClusterIP."
                                  podTemplate:
                                    type: object
                                    description: Has no effect, since there is no solver Pod. It is accepted so that
                                      manifests for cert-manager fit.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: An Ingress leads to the operator.
                                x-kubernetes-validations:
                                  - rule: "(has(self.ingressClassName) ? 1 : 0) + (has(self.class) ? 1 : 0) +
                                      (has(self.name) ? 1 : 0) <= 1"
                                    message: must have at most one of ingressClassName, class, name.
                              gatewayHTTPRoute:
                                type: object
                                properties:
                                  parentRefs:
                                    maxItems: 32
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          minLength: 1
                                          maxLength: 2048
                                          description: The name of the Gateway.
                                        namespace:
                                          type: string
                                          minLength: 1
                                          maxLength: 2048
                                          description: "Default: the Certificate's."
                                        group:
                                          type: string
                                          maxLength: 253
                                          description: "Default: gateway.networking.k8s.io."
                                        kind:
                                          type: string
                                          minLength: 1
                                          maxLength: 2048
                                          description: "Default: Gateway."
                                        sectionName:
                                          type: string
                                          minLength: 1
                                          maxLength: 2048
                                          description: One of its listeners, by name.
                                        port:
                                          type: integer
                                          minimum: 1
                                          maximum: 65535
                                          description: One of its listeners, by port.
                                      required:
                                        - name
                                    description: The Gateways that the route attaches to.
                                  labels:
                                    type: object
                                    additionalProperties:
                                      type: string
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    description: Labels for the route.
                                  serviceType:
                                    type: string
                                    enum:
                                      - ClusterIP
                                      - NodePort
                                    description: "The type of the temporary Service. Default: ClusterIP."
                                  podTemplate:
                                    type: object
                                    description: Has no effect, since there is no solver Pod. It is accepted so that
                                      manifests for cert-manager fit.
                                    x-kubernetes-preserve-unknown-fields: true
                                description: An HTTPRoute leads to the operator.
                            description: Proves a name or an address over HTTP. With neither field, or on a
                              folder, you lead port 80 to --http01-address.
                            x-kubernetes-validations:
                              - rule: "(has(self.ingress) ? 1 : 0) + (has(self.gatewayHTTPRoute) ? 1 : 0) <= 1"
                                message: must have at most one of ingress, gatewayHTTPRoute.
                          waitInsteadOfSelfCheck:
                            type: string
                            maxLength: 64
                            description: Skips the check that the challenge can be seen, and waits this
                              long.
                            x-kubernetes-validations:
                              - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                                message: is not a duration. Write "90d" or "2160h".
                        description: One way to prove control of a name.
                        x-kubernetes-validations:
                          - rule: "(has(self.dns01) ? 1 : 0) + (has(self.http01) ? 1 : 0) == 1"
                            message: must have exactly one of dns01, http01.
                      description: How to prove control of each name.
                  required:
                    - server
                    - privateKeySecretRef
                  description: An ACME CA, such as Let's Encrypt. Declaring it agrees to the CA's
                    terms of service.
                vault:
                  type: object
                  properties:
                    server:
                      type: string
                      maxLength: 2048
                      pattern: ^https?:\/\/[^\s/@?#]+(\/[!-~]*)?$
                      description: The server, such as https://vault.example:8200.
                    path:
                      type: string
                      maxLength: 1024
                      pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                      description: The endpoint that signs, such as pki/sign/ROLE.
                    namespace:
                      type: string
                      maxLength: 1024
                      pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                      description: The namespace in Vault.
                    auth:
                      type: object
                      properties:
                        tokenSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                operator's --cluster-resource-namespace.
                            key:
                              type: string
                              maxLength: 253
                              description: "Its key. Default: token."
                          required:
                            - name
                          description: A token. One that can be renewed is.
                        appRole:
                          type: object
                          properties:
                            path:
                              type: string
                              maxLength: 1024
                              pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                              description: "Where the method is mounted. Default: approle."
                            roleId:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The role id.
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                    operator's --cluster-resource-namespace.
                                key:
                                  type: string
                                  maxLength: 253
                                  description: "Its key. Default: the only one."
                              required:
                                - name
                              description: The secret id.
                          required:
                            - roleId
                            - secretRef
                          description: Logs in with an AppRole.
                        kubernetes:
                          type: object
                          properties:
                            mountPath:
                              type: string
                              maxLength: 1024
                              pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                              description: "Default: /v1/auth/kubernetes."
                            role:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The role to log in as.
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                    operator's --cluster-resource-namespace.
                                key:
                                  type: string
                                  maxLength: 253
                                  description: "Its key. Default: token."
                              required:
                                - name
                              description: A token of a service account.
                            serviceAccountRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: A service account beside the issuer's Secrets. It cannot be the
                                    operator's own.
                                audiences:
                                  maxItems: 20
                                  type: array
                                  items:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: An audience.
                                  description: More audiences, beside the URL in server and
                                    vault://NAMESPACE/ISSUER, or vault://ISSUER
                                    for a ClusterIssuer.
                              required:
                                - name
                              description: A short-lived token is requested for this account. The operator
                                needs "create" on its "token".
                          required:
                            - role
                          description: Logs in as a service account.
                          x-kubernetes-validations:
                            - rule: "(has(self.secretRef) ? 1 : 0) + (has(self.serviceAccountRef) ? 1 : 0) ==
                                1"
                              message: must have exactly one of secretRef, serviceAccountRef.
                        clientCertificate:
                          type: object
                          properties:
                            mountPath:
                              type: string
                              maxLength: 1024
                              pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                              description: "Default: /v1/auth/cert."
                            name:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: "The role to log in as. Default: any that fits."
                            secretName:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: "A Secret with tls.crt and tls.key. Default: clientCertSecretRef
                                and clientKeySecretRef."
                          description: Logs in with a client certificate.
                        aws:
                          type: object
                          properties:
                            mountPath:
                              type: string
                              maxLength: 1024
                              pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                              description: "Default: /v1/auth/aws."
                            role:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The role in Vault to log in as.
                            region:
                              type: string
                              maxLength: 64
                              pattern: ^[-a-z0-9]*$
                              description: "Whose STS the login is signed for. Default: AWS_REGION, or
                                us-east-1. With the operator's own credentials,
                                AWS_REGION comes first."
                            serviceAccountRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: A service account beside the issuer's Secrets. It cannot be the
                                    operator's own.
                                audiences:
                                  maxItems: 20
                                  type: array
                                  items:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: An audience.
                                  description: More audiences, beside sts.amazonaws.com.
                              required:
                                - name
                              description: A short-lived token is requested for this account. The operator
                                needs "create" on its "token".
                            iamRoleArn:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The IAM role to assume with the token of that account.
                            vaultHeaderValue:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The method's iam_server_id_header_value, if it has one.
                          required:
                            - role
                          description: Logs in as an IAM role. Without serviceAccountRef, that is the
                            operator's own, if its flags allow.
                      description: How to log in.
                      x-kubernetes-validations:
                        - rule: "(has(self.tokenSecretRef) ? 1 : 0) + (has(self.appRole) ? 1 : 0) +
                            (has(self.kubernetes) ? 1 : 0) +
                            (has(self.clientCertificate) ? 1 : 0) +
                            (has(self.aws) ? 1 : 0) == 1"
                          message: must have exactly one of tokenSecretRef, appRole, kubernetes,
                            clientCertificate, aws.
                    caBundle:
                      type: string
                      maxLength: 1048576
                      description: "The roots that the server's own certificate must lead to, as PEM
                        in base64. Default: the public roots."
                    caBundleSecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          maxLength: 253
                          description: "Its key. Default: ca.crt."
                      required:
                        - name
                      description: caBundle, as PEM in a Secret.
                    serverName:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: "The name to expect in the server's certificate. Default: its
                        host."
                    clientCertSecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          maxLength: 253
                          description: "Its key. Default: tls.crt."
                      required:
                        - name
                      description: A certificate for a server that demands one.
                    clientKeySecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          maxLength: 253
                          description: "Its key. Default: tls.key."
                      required:
                        - name
                      description: Its key.
                  required:
                    - server
                    - path
                    - auth
                  description: A PKI engine in HashiCorp Vault.
                  x-kubernetes-validations:
                    - rule: "(has(self.caBundle) ? 1 : 0) + (has(self.caBundleSecretRef) ? 1 : 0) <=
                        1"
                      message: must have at most one of caBundle, caBundleSecretRef.
                cfssl:
                  type: object
                  properties:
                    url:
                      type: string
                      maxLength: 2048
                      pattern: ^https?:\/\/[^\s/@?#]+(\/[!-~]*)?$
                      description: The server, without /api/v1/cfssl.
                    label:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: Which of its signers, if it has several.
                    profile:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: The signing profile. It decides the lifetime and the usages.
                    authKeySecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          maxLength: 253
                          description: "Its key. Default: key."
                      required:
                        - name
                      description: The profile's auth key, in hex. With it, requests go to authsign.
                    caBundle:
                      type: string
                      maxLength: 1048576
                      description: "The roots that the server's own certificate must lead to, as PEM
                        in base64. Default: the public roots."
                  required:
                    - url
                  description: A CFSSL server.
                offline:
                  type: object
                  properties: {}
                  description: A person carries each request to a CA that is on no network, with
                    "perennial csr" and "perennial import".
                custom:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: The name that the program gave it.
                    config:
                      type: object
                      description: Handed to it as it is.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - name
                  description: An issuer that a program brings when it embeds the operator.
                policy:
                  type: object
                  properties:
                    namespaces:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: "Who may ask. Default: every namespace."
                    dnsNames:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: The DNS names and common names that it signs. "*" is one label, and
                        "$(namespace)" the namespace that asks.
                    commonNames:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: Common names beside those. "*" is a run of letters, digits, "-",
                        "_", "." and "~".
                    uris:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: URIs, as patterns like those of commonNames.
                    emailAddresses:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: Email addresses, as such patterns.
                    ipRanges:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        maxLength: 64
                        pattern: ^[0-9A-Fa-f:.]+\/[0-9]{1,3}$
                      description: IP addresses, as ranges such as 10.0.0.0/8.
                    otherNames:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: Other names, each as OID=PATTERN.
                    organizations:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: Organizations (O), as patterns. Kubernetes reads these as the
                        groups of a client.
                    subjectAttributes:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: The rest of a subject, each as TYPE=PATTERN, such as "OU=*" or
                        "C=NO".
                    usages:
                      minItems: 1
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        enum:
                          - signing
                          - digital signature
                          - content commitment
                          - key encipherment
                          - key agreement
                          - data encipherment
                          - cert sign
                          - crl sign
                          - encipher only
                          - decipher only
                          - any
                          - server auth
                          - client auth
                          - code signing
                          - email protection
                          - s/mime
                          - ipsec end system
                          - ipsec tunnel
                          - ipsec user
                          - timestamping
                          - ocsp signing
                          - microsoft sgc
                          - netscape sgc
                      description: 'The usages that it signs, default ones included. Default: all but
                        "ocsp signing" and "any", and without allowCA, "cert
                        sign" and "crl sign".'
                    keys:
                      minItems: 1
                      maxItems: 10
                      type: array
                      items:
                        type: object
                        properties:
                          algorithm:
                            type: string
                            enum:
                              - ECDSA
                              - RSA
                              - Ed25519
                            description: An algorithm that is allowed.
                          minSize:
                            type: integer
                            minimum: 1
                            maximum: 8192
                            description: Its least size, in bits. Ed25519 ignores it.
                        required:
                          - algorithm
                      description: "The keys that it signs for. Default: every key."
                    allowCA:
                      type: boolean
                      description: Whether it signs CAs. Nothing in this policy binds what they sign.
                    maxDuration:
                      type: string
                      maxLength: 64
                      description: The longest lifetime that may be asked for.
                      x-kubernetes-validations:
                        - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                          message: is not a duration. Write "90d" or "2160h".
                        - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                            duration('10s')"
                          message: is too short. Write "10s" or more.
                  description: Limits what it signs. It denies every name, subject attribute and
                    CA that it does not allow.
                podCertificates:
                  type: object
                  properties:
                    trustDomain:
                      type: string
                      maxLength: 255
                      pattern: ^[-a-z0-9_]+(\.[-a-z0-9_]+)*$
                      description: A Pod gets the name spiffe://TRUST_DOMAIN/ns/NAMESPACE/sa/ACCOUNT.
                    namespaces:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: "Whose Pods are served. Default: every namespace."
                    duration:
                      type: string
                      maxLength: 64
                      description: "The lifetime, an hour or more. A volume's maxExpirationSeconds
                        shortens it. Default: 24h."
                      x-kubernetes-validations:
                        - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                          message: is not a duration. Write "90d" or "2160h".
                        - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                            duration('3600s')"
                          message: is too short. Write "3600s" or more.
                  required:
                    - trustDomain
                  description: "For a ClusterIssuer with ca: it signs for Pods, as the signer
                    perennial.dev/NAME, and refuses everyone else a CA or a URI
                    in the trust domain. The policy does not apply to Pods."
                  x-kubernetes-validations:
                    - rule: "!has(self.duration) || !self.duration.matches('^[0-5]?[0-9]m$')"
                      message: duration is too short. Write "1h" or more.
                trustSecretName:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  description: A Secret to keep with the issuer's roots in ca.crt, the CRLs of a
                    ca issuer in ca.crl, and no key.
              description: How certificates are signed.
              x-kubernetes-validations:
                - rule: "[has(self.selfSigned), has(self.ca), has(self.acme), has(self.vault),
                    has(self.cfssl), has(self.offline),
                    has(self.custom)].exists_one(set, set)"
                  message: 'must have exactly one of selfSigned, ca, acme, vault, cfssl, offline,
                    custom. For a root, write "selfSigned: {}", or "offline: {}"
                    for one in a safe.'
                - rule: "!has(self.trustSecretName) || !(has(self.selfSigned) || has(self.acme) ||
                    has(self.offline))"
                  message: trustSecretName is not for selfSigned or offline, where each
                    certificate has a root of its own, or for acme, which does
                    not tell its roots. Remove it, or set it on a ca issuer
                    below.
                - rule: "!has(self.podCertificates) || has(self.ca)"
                  message: podCertificates is only for a ca issuer. Have the other issuer sign an
                    intermediate, and sign for Pods with that.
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
                        enum:
                          - "True"
                          - "False"
                          - Unknown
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
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready, Expiring for a CA, Published with a trustSecretName, and
                    SignsPods and Exclusive with podCertificates. Anchored,
                    Recorded, RevocationsFilling and Spreading only when there
                    is something to say.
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
              description: Whether the issuer can sign.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: certificatetrees.perennial.dev
spec:
  group: perennial.dev
  scope: Namespaced
  names:
    kind: CertificateTree
    plural: certificatetrees
    singular: certificatetree
    shortNames:
      - pertree
    categories:
      - perennial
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
          description: "A whole PKI in one object: roots, intermediates, leaves,
            kubeconfigs and plain key pairs."
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                defaults:
                  type: object
                  properties:
                    issuerRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The name of the issuer.
                        kind:
                          type: string
                          description: "Issuer, ClusterIssuer, or an external issuer's kind. Default:
                            Issuer, in this namespace."
                        group:
                          type: string
                          maxLength: 253
                          description: "The API group of the issuer. Any but ours and cert-manager's is an
                            external issuer's. Default: perennial.dev."
                      required:
                        - name
                      description: Who signs the certificate.
                    commonName:
                      type: string
                      maxLength: 64
                      description: The common name (CN). A CA or self-signed certificate with no
                        subject gets the Certificate's name.
                    subject:
                      type: object
                      properties:
                        countries:
                          maxItems: 100
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 2048
                          description: Countries (C), as two-letter codes.
                        provinces:
                          maxItems: 100
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 2048
                          description: States or provinces (ST).
                        localities:
                          maxItems: 100
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 2048
                          description: Cities (L).
                        streetAddresses:
                          maxItems: 100
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 2048
                          description: Street addresses (STREET).
                        postalCodes:
                          maxItems: 100
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 2048
                          description: Postal codes.
                        organizations:
                          maxItems: 100
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 2048
                          description: Organizations (O). Kubernetes reads these as the groups of a
                            client.
                        organizationalUnits:
                          maxItems: 100
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 2048
                          description: Organizational units (OU).
                        serialNumber:
                          type: string
                          maxLength: 64
                          description: The serialNumber attribute of the subject, not the serial of the
                            certificate.
                      description: The other attributes of the subject.
                    literalSubject:
                      type: string
                      maxLength: 4096
                      description: The whole subject in RFC 4514 form, such as "CN=api,O=Shop", when
                        its order matters.
                    dnsNames:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: DNS names. Case, order and repeats do not matter.
                    ipAddresses:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: IPv4 and IPv6 addresses.
                    uris:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: URIs, such as SPIFFE ids.
                    emailAddresses:
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 2048
                      description: Email addresses.
                    otherNames:
                      maxItems: 1000
                      type: array
                      items:
                        type: object
                        properties:
                          oid:
                            type: string
                            maxLength: 200
                            description: The type of the name, as a dotted OID.
                          utf8Value:
                            type: string
                            minLength: 1
                            maxLength: 2048
                            description: Its text.
                        required:
                          - oid
                          - utf8Value
                      description: Names of any other type whose value is text, such as a user
                        principal name.
                    isCA:
                      type: boolean
                      description: Whether the certificate may sign others. Adds the usage "cert
                        sign".
                    usages:
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        enum:
                          - signing
                          - digital signature
                          - content commitment
                          - key encipherment
                          - key agreement
                          - data encipherment
                          - cert sign
                          - crl sign
                          - encipher only
                          - decipher only
                          - any
                          - server auth
                          - client auth
                          - code signing
                          - email protection
                          - s/mime
                          - ipsec end system
                          - ipsec tunnel
                          - ipsec user
                          - timestamping
                          - ocsp signing
                          - microsoft sgc
                          - netscape sgc
                      description: "Key usages and extended usages. Default for a leaf: digital
                        signature, server auth, client auth, and key
                        encipherment for RSA. For a CA: digital signature, cert
                        sign, crl sign."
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
                              maxItems: 1000
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 2048
                              description: Domains. "example.com" covers itself and all below it;
                                ".example.com" only what is below.
                            ipRanges:
                              maxItems: 1000
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 2048
                              description: Address ranges, such as 10.0.0.0/8.
                            emailAddresses:
                              maxItems: 1000
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 2048
                              description: Mailboxes, or the domains of mailboxes.
                            uriDomains:
                              maxItems: 1000
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 2048
                              description: Hosts of URIs. A leading dot covers the hosts below.
                          description: Names of a type that is listed here must fall under one of its
                            entries.
                        excluded:
                          type: object
                          properties:
                            dnsDomains:
                              maxItems: 1000
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 2048
                              description: Domains. "example.com" covers itself and all below it;
                                ".example.com" only what is below.
                            ipRanges:
                              maxItems: 1000
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 2048
                              description: Address ranges, such as 10.0.0.0/8.
                            emailAddresses:
                              maxItems: 1000
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 2048
                              description: Mailboxes, or the domains of mailboxes.
                            uriDomains:
                              maxItems: 1000
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 2048
                              description: Hosts of URIs. A leading dot covers the hosts below.
                          description: No name may fall under these, even if it is permitted.
                      description: Limits the names that this CA can vouch for.
                    signatureAlgorithm:
                      type: string
                      enum:
                        - SHA256WithRSA
                        - SHA384WithRSA
                        - SHA512WithRSA
                        - ECDSAWithSHA256
                        - ECDSAWithSHA384
                        - ECDSAWithSHA512
                        - PureEd25519
                      description: How it is signed. If this fits the certificate's key but not its
                        CA's, the CA uses the same hash.
                    duration:
                      type: string
                      maxLength: 64
                      description: The lifetime, such as "90d" (the default) or "1h30m". It ends
                        sooner if its CA does.
                      x-kubernetes-validations:
                        - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                          message: is not a duration. Write "90d" or "2160h".
                        - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                            duration('10s')"
                          message: is too short. Write "10s" or more.
                    renewBefore:
                      type: string
                      maxLength: 64
                      description: "How long before expiry to renew. Default, also if this is too
                        large for the issued lifetime: about a third of it."
                      x-kubernetes-validations:
                        - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                          message: is not a duration. Write "90d" or "2160h".
                        - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                            duration('1s')"
                          message: is too short. Write "1s" or more.
                    renewBeforePercentage:
                      type: integer
                      minimum: 1
                      maximum: 99
                      description: renewBefore, as a percentage of the issued lifetime.
                    renewal:
                      type: object
                      properties:
                        policy:
                          type: string
                          enum:
                            - RenewBefore
                            - Disabled
                          description: "Disabled lets the certificate expire. Default: RenewBefore."
                        windows:
                          maxItems: 20
                          type: array
                          items:
                            type: object
                            properties:
                              cron:
                                type: string
                                minLength: 1
                                maxLength: 200
                                description: "When the window opens: minute, hour, day of month, month, day of
                                  week."
                              windowDuration:
                                type: string
                                maxLength: 64
                                description: How long it stays open.
                                x-kubernetes-validations:
                                  - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                                    message: is not a duration. Write "90d" or "2160h".
                                  - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                                      duration('1s')"
                                    message: is too short. Write "1s" or more.
                              timezone:
                                type: string
                                minLength: 1
                                maxLength: 64
                                description: "An IANA time zone, such as Europe/Oslo. Default: UTC."
                            required:
                              - cron
                              - windowDuration
                          description: Renewal waits for one of these, unless the certificate would expire
                            first.
                      description: Whether and when the clock renews it.
                    rotation:
                      type: object
                      properties:
                        stageFor:
                          type: string
                          maxLength: 64
                          description: "How long a new root is only trusted, before it signs. Default: a
                            quarter of the time left, an hour at most. Never
                            more than half of the time left."
                          x-kubernetes-validations:
                            - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                              message: is not a duration. Write "90d" or "2160h".
                      description: How its root is replaced.
                    privateKey:
                      type: object
                      properties:
                        algorithm:
                          type: string
                          enum:
                            - ECDSA
                            - RSA
                            - Ed25519
                          description: "Default: ECDSA, or RSA if size is 2048 or more."
                        size:
                          type: integer
                          description: "In bits. ECDSA: 256 (default), 384 or 521. RSA: 2048 (default) to
                            8192. Ed25519 ignores it."
                        encoding:
                          type: string
                          enum:
                            - PKCS1
                            - PKCS8
                          description: "The format of tls.key. Default: PKCS8. A change keeps the key."
                        rotationPolicy:
                          type: string
                          enum:
                            - Always
                            - Never
                          description: "Whether each issue makes a new key. Default: Always."
                        providerRef:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: A KeyProvider in the same namespace.
                          required:
                            - name
                          description: "For a CA: the key is made in that provider, and never leaves it. A
                            change is a rotation."
                      description: The private key.
                      x-kubernetes-validations:
                        - rule: "!has(self.size) || (has(self.algorithm) && self.algorithm == 'Ed25519')
                            || (self.size in [256, 384, 521] &&
                            (!has(self.algorithm) || self.algorithm == 'ECDSA'))
                            || (self.size >= 2048 && self.size <= 8192 &&
                            self.size % 8 == 0 && (!has(self.algorithm) ||
                            self.algorithm == 'RSA'))"
                          message: size does not fit the algorithm. Use 256, 384 or 521 for ECDSA, or a
                            multiple of 8 from 2048 to 8192 for RSA.
                    secretTemplate:
                      type: object
                      properties:
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          description: Labels for the Secret.
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
                          description: Annotations for the Secret.
                      description: Metadata to keep on the Secret. Keys under perennial.dev/ are
                        reserved.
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
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: A Secret in this namespace.
                                key:
                                  type: string
                                  maxLength: 253
                                  description: "Its key. Default: the only one."
                              required:
                                - name
                              description: The password. A newline at its end is left out.
                            password:
                              type: string
                              minLength: 1
                              maxLength: 1024
                              pattern: ^[ -~]*$
                              description: The password, in plain sight.
                            profile:
                              type: string
                              enum:
                                - LegacyRC2
                                - LegacyDES
                                - Modern2023
                                - Modern2026
                              description: "Default: LegacyDES, which is also written for LegacyRC2.
                                Modern2023 is AES. Modern2026 adds PBMAC1, which
                                needs OpenSSL 3.4 or Java 26."
                          required:
                            - create
                          description: PKCS#12.
                          x-kubernetes-validations:
                            - rule: "!self.create || has(self.password) != has(self.passwordSecretRef)"
                              message: needs exactly one of password and passwordSecretRef.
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
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: A Secret in this namespace.
                                key:
                                  type: string
                                  maxLength: 253
                                  description: "Its key. Default: the only one."
                              required:
                                - name
                              description: The password. A newline at its end is left out.
                            password:
                              type: string
                              minLength: 1
                              maxLength: 1024
                              description: The password, in plain sight.
                            alias:
                              type: string
                              maxLength: 255
                              pattern: ^[ -~]+$
                              description: "The alias of the key. Default: certificate."
                          required:
                            - create
                          description: Java's own format.
                          x-kubernetes-validations:
                            - rule: "!self.create || has(self.password) != has(self.passwordSecretRef)"
                              message: needs exactly one of password and passwordSecretRef.
                      description: The same key, chain and roots for Java. A change here rewrites
                        them, and reissues nothing.
                    probes:
                      maxItems: 10
                      type: array
                      items:
                        type: object
                        properties:
                          address:
                            type: string
                            maxLength: 260
                            pattern: ^(?:\[([0-9A-Fa-f:.]+)\]|([-\w.]+)):([1-9][0-9]{0,4})$
                            description: HOST:PORT. On a cluster, it needs "run --probe-addresses".
                          service:
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: A Service in this namespace.
                              port:
                                type: integer
                                minimum: 1
                                maximum: 65535
                                description: Its port, as a number.
                            required:
                              - name
                              - port
                            description: Each ready Pod behind this Service.
                          serverName:
                            type: string
                            maxLength: 253
                            pattern: ^[-A-Za-z0-9_.]+$
                            description: "The name to ask for (SNI). Default: the first DNS name."
                          starttls:
                            type: string
                            enum:
                              - postgres
                            description: The protocol to speak before TLS.
                          interval:
                            type: string
                            maxLength: 64
                            description: "How often to connect. Default: 1m."
                            x-kubernetes-validations:
                              - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                                message: is not a duration. Write "90d" or "2160h".
                              - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                                  duration('1s')"
                                message: is too short. Write "1s" or more.
                          grace:
                            type: string
                            maxLength: 64
                            description: "How long a server may lack the current certificate. Default: 10m,
                              or half of the time from renewal to expiry if that
                              is less."
                            x-kubernetes-validations:
                              - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                                message: is not a duration. Write "90d" or "2160h".
                        description: A server that should send this certificate.
                        x-kubernetes-validations:
                          - rule: "(has(self.address) ? 1 : 0) + (has(self.service) ? 1 : 0) == 1"
                            message: must have exactly one of address, service.
                      description: Perennial connects to these by TLS, and the condition Served says
                        whether they send the certificate.
                    additionalOutputFormats:
                      maxItems: 10
                      type: array
                      items:
                        type: object
                        properties:
                          type:
                            type: string
                            enum:
                              - DER
                              - CombinedPEM
                            description: "DER adds key.der. CombinedPEM adds tls-combined.pem: the key, then
                              the chain."
                        required:
                          - type
                      description: More keys for the Secret, with the same contents in other forms.
                    encodeUsagesInRequest:
                      type: boolean
                      description: Whether a signing request carries the usages. The selfSigned and ca
                        issuers send no request, so they ignore it.
                    revisionHistoryLimit:
                      type: integer
                      minimum: 1
                      description: "How many CertificateRequests are kept, where an external issuer or
                        an approver needs them. Default: 1."
                    deletionPolicy:
                      type: string
                      enum:
                        - Orphan
                        - Delete
                        - Revoke
                      description: What happens to the Secret when this is deleted. Orphan (default)
                        keeps it. Delete removes it, if Perennial created it.
                        Revoke revokes the certificate first.
                  description: Certificate fields for every entry that does not set them.
                certificates:
                  maxItems: 1000
                  type: array
                  items:
                    type: object
                    properties:
                      secretName:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        description: "Default: TREE-NAME."
                      issuerRef:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The name of the issuer.
                          kind:
                            type: string
                            description: "Issuer, ClusterIssuer, or an external issuer's kind. Default:
                              Issuer, in this namespace."
                          group:
                            type: string
                            maxLength: 253
                            description: "The API group of the issuer. Any but ours and cert-manager's is an
                              external issuer's. Default: perennial.dev."
                        required:
                          - name
                        description: Who signs the certificate.
                      commonName:
                        type: string
                        maxLength: 64
                        description: The common name (CN). A CA or self-signed certificate with no
                          subject gets the Certificate's name.
                      subject:
                        type: object
                        properties:
                          countries:
                            maxItems: 100
                            type: array
                            items:
                              type: string
                              minLength: 1
                              maxLength: 2048
                            description: Countries (C), as two-letter codes.
                          provinces:
                            maxItems: 100
                            type: array
                            items:
                              type: string
                              minLength: 1
                              maxLength: 2048
                            description: States or provinces (ST).
                          localities:
                            maxItems: 100
                            type: array
                            items:
                              type: string
                              minLength: 1
                              maxLength: 2048
                            description: Cities (L).
                          streetAddresses:
                            maxItems: 100
                            type: array
                            items:
                              type: string
                              minLength: 1
                              maxLength: 2048
                            description: Street addresses (STREET).
                          postalCodes:
                            maxItems: 100
                            type: array
                            items:
                              type: string
                              minLength: 1
                              maxLength: 2048
                            description: Postal codes.
                          organizations:
                            maxItems: 100
                            type: array
                            items:
                              type: string
                              minLength: 1
                              maxLength: 2048
                            description: Organizations (O). Kubernetes reads these as the groups of a
                              client.
                          organizationalUnits:
                            maxItems: 100
                            type: array
                            items:
                              type: string
                              minLength: 1
                              maxLength: 2048
                            description: Organizational units (OU).
                          serialNumber:
                            type: string
                            maxLength: 64
                            description: The serialNumber attribute of the subject, not the serial of the
                              certificate.
                        description: The other attributes of the subject.
                      literalSubject:
                        type: string
                        maxLength: 4096
                        description: The whole subject in RFC 4514 form, such as "CN=api,O=Shop", when
                          its order matters.
                      dnsNames:
                        maxItems: 1000
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 2048
                        description: DNS names. Case, order and repeats do not matter.
                      ipAddresses:
                        maxItems: 1000
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 2048
                        description: IPv4 and IPv6 addresses.
                      uris:
                        maxItems: 1000
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 2048
                        description: URIs, such as SPIFFE ids.
                      emailAddresses:
                        maxItems: 1000
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 2048
                        description: Email addresses.
                      otherNames:
                        maxItems: 1000
                        type: array
                        items:
                          type: object
                          properties:
                            oid:
                              type: string
                              maxLength: 200
                              description: The type of the name, as a dotted OID.
                            utf8Value:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: Its text.
                          required:
                            - oid
                            - utf8Value
                        description: Names of any other type whose value is text, such as a user
                          principal name.
                      isCA:
                        type: boolean
                        description: Whether the certificate may sign others. Adds the usage "cert
                          sign".
                      usages:
                        maxItems: 100
                        type: array
                        items:
                          type: string
                          enum:
                            - signing
                            - digital signature
                            - content commitment
                            - key encipherment
                            - key agreement
                            - data encipherment
                            - cert sign
                            - crl sign
                            - encipher only
                            - decipher only
                            - any
                            - server auth
                            - client auth
                            - code signing
                            - email protection
                            - s/mime
                            - ipsec end system
                            - ipsec tunnel
                            - ipsec user
                            - timestamping
                            - ocsp signing
                            - microsoft sgc
                            - netscape sgc
                        description: "Key usages and extended usages. Default for a leaf: digital
                          signature, server auth, client auth, and key
                          encipherment for RSA. For a CA: digital signature,
                          cert sign, crl sign."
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
                                maxItems: 1000
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 2048
                                description: Domains. "example.com" covers itself and all below it;
                                  ".example.com" only what is below.
                              ipRanges:
                                maxItems: 1000
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 2048
                                description: Address ranges, such as 10.0.0.0/8.
                              emailAddresses:
                                maxItems: 1000
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 2048
                                description: Mailboxes, or the domains of mailboxes.
                              uriDomains:
                                maxItems: 1000
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 2048
                                description: Hosts of URIs. A leading dot covers the hosts below.
                            description: Names of a type that is listed here must fall under one of its
                              entries.
                          excluded:
                            type: object
                            properties:
                              dnsDomains:
                                maxItems: 1000
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 2048
                                description: Domains. "example.com" covers itself and all below it;
                                  ".example.com" only what is below.
                              ipRanges:
                                maxItems: 1000
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 2048
                                description: Address ranges, such as 10.0.0.0/8.
                              emailAddresses:
                                maxItems: 1000
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 2048
                                description: Mailboxes, or the domains of mailboxes.
                              uriDomains:
                                maxItems: 1000
                                type: array
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 2048
                                description: Hosts of URIs. A leading dot covers the hosts below.
                            description: No name may fall under these, even if it is permitted.
                        description: Limits the names that this CA can vouch for.
                      signatureAlgorithm:
                        type: string
                        enum:
                          - SHA256WithRSA
                          - SHA384WithRSA
                          - SHA512WithRSA
                          - ECDSAWithSHA256
                          - ECDSAWithSHA384
                          - ECDSAWithSHA512
                          - PureEd25519
                        description: How it is signed. If this fits the certificate's key but not its
                          CA's, the CA uses the same hash.
                      duration:
                        type: string
                        maxLength: 64
                        description: The lifetime, such as "90d" (the default) or "1h30m". It ends
                          sooner if its CA does.
                        x-kubernetes-validations:
                          - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                            message: is not a duration. Write "90d" or "2160h".
                          - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                              duration('10s')"
                            message: is too short. Write "10s" or more.
                      renewBefore:
                        type: string
                        maxLength: 64
                        description: "How long before expiry to renew. Default, also if this is too
                          large for the issued lifetime: about a third of it."
                        x-kubernetes-validations:
                          - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                            message: is not a duration. Write "90d" or "2160h".
                          - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                              duration('1s')"
                            message: is too short. Write "1s" or more.
                      renewBeforePercentage:
                        type: integer
                        minimum: 1
                        maximum: 99
                        description: renewBefore, as a percentage of the issued lifetime.
                      renewal:
                        type: object
                        properties:
                          policy:
                            type: string
                            enum:
                              - RenewBefore
                              - Disabled
                            description: "Disabled lets the certificate expire. Default: RenewBefore."
                          windows:
                            maxItems: 20
                            type: array
                            items:
                              type: object
                              properties:
                                cron:
                                  type: string
                                  minLength: 1
                                  maxLength: 200
                                  description: "When the window opens: minute, hour, day of month, month, day of
                                    week."
                                windowDuration:
                                  type: string
                                  maxLength: 64
                                  description: How long it stays open.
                                  x-kubernetes-validations:
                                    - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                                      message: is not a duration. Write "90d" or "2160h".
                                    - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                                        duration('1s')"
                                      message: is too short. Write "1s" or more.
                                timezone:
                                  type: string
                                  minLength: 1
                                  maxLength: 64
                                  description: "An IANA time zone, such as Europe/Oslo. Default: UTC."
                              required:
                                - cron
                                - windowDuration
                            description: Renewal waits for one of these, unless the certificate would expire
                              first.
                        description: Whether and when the clock renews it.
                      rotation:
                        type: object
                        properties:
                          stageFor:
                            type: string
                            maxLength: 64
                            description: "How long a new root is only trusted, before it signs. Default: a
                              quarter of the time left, an hour at most. Never
                              more than half of the time left."
                            x-kubernetes-validations:
                              - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                                message: is not a duration. Write "90d" or "2160h".
                        description: How its root is replaced.
                      privateKey:
                        type: object
                        properties:
                          algorithm:
                            type: string
                            enum:
                              - ECDSA
                              - RSA
                              - Ed25519
                            description: "Default: ECDSA, or RSA if size is 2048 or more."
                          size:
                            type: integer
                            description: "In bits. ECDSA: 256 (default), 384 or 521. RSA: 2048 (default) to
                              8192. Ed25519 ignores it."
                          encoding:
                            type: string
                            enum:
                              - PKCS1
                              - PKCS8
                            description: "The format of tls.key. Default: PKCS8. A change keeps the key."
                          rotationPolicy:
                            type: string
                            enum:
                              - Always
                              - Never
                            description: "Whether each issue makes a new key. Default: Always."
                          providerRef:
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: A KeyProvider in the same namespace.
                            required:
                              - name
                            description: "For a CA: the key is made in that provider, and never leaves it. A
                              change is a rotation."
                        description: The private key.
                        x-kubernetes-validations:
                          - rule: "!has(self.size) || (has(self.algorithm) && self.algorithm == 'Ed25519')
                              || (self.size in [256, 384, 521] &&
                              (!has(self.algorithm) || self.algorithm ==
                              'ECDSA')) || (self.size >= 2048 && self.size <=
                              8192 && self.size % 8 == 0 &&
                              (!has(self.algorithm) || self.algorithm ==
                              'RSA'))"
                            message: size does not fit the algorithm. Use 256, 384 or 521 for ECDSA, or a
                              multiple of 8 from 2048 to 8192 for RSA.
                      secretTemplate:
                        type: object
                        properties:
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            description: Labels for the Secret.
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                            description: Annotations for the Secret.
                        description: Metadata to keep on the Secret. Keys under perennial.dev/ are
                          reserved.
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
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    description: A Secret in this namespace.
                                  key:
                                    type: string
                                    maxLength: 253
                                    description: "Its key. Default: the only one."
                                required:
                                  - name
                                description: The password. A newline at its end is left out.
                              password:
                                type: string
                                minLength: 1
                                maxLength: 1024
                                pattern: ^[ -~]*$
                                description: The password, in plain sight.
                              profile:
                                type: string
                                enum:
                                  - LegacyRC2
                                  - LegacyDES
                                  - Modern2023
                                  - Modern2026
                                description: "Default: LegacyDES, which is also written for LegacyRC2.
                                  Modern2023 is AES. Modern2026 adds PBMAC1,
                                  which needs OpenSSL 3.4 or Java 26."
                            required:
                              - create
                            description: PKCS#12.
                            x-kubernetes-validations:
                              - rule: "!self.create || has(self.password) != has(self.passwordSecretRef)"
                                message: needs exactly one of password and passwordSecretRef.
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
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    description: A Secret in this namespace.
                                  key:
                                    type: string
                                    maxLength: 253
                                    description: "Its key. Default: the only one."
                                required:
                                  - name
                                description: The password. A newline at its end is left out.
                              password:
                                type: string
                                minLength: 1
                                maxLength: 1024
                                description: The password, in plain sight.
                              alias:
                                type: string
                                maxLength: 255
                                pattern: ^[ -~]+$
                                description: "The alias of the key. Default: certificate."
                            required:
                              - create
                            description: Java's own format.
                            x-kubernetes-validations:
                              - rule: "!self.create || has(self.password) != has(self.passwordSecretRef)"
                                message: needs exactly one of password and passwordSecretRef.
                        description: The same key, chain and roots for Java. A change here rewrites
                          them, and reissues nothing.
                      probes:
                        maxItems: 10
                        type: array
                        items:
                          type: object
                          properties:
                            address:
                              type: string
                              maxLength: 260
                              pattern: ^(?:\[([0-9A-Fa-f:.]+)\]|([-\w.]+)):([1-9][0-9]{0,4})$
                              description: HOST:PORT. On a cluster, it needs "run --probe-addresses".
                            service:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: A Service in this namespace.
                                port:
                                  type: integer
                                  minimum: 1
                                  maximum: 65535
                                  description: Its port, as a number.
                              required:
                                - name
                                - port
                              description: Each ready Pod behind this Service.
                            serverName:
                              type: string
                              maxLength: 253
                              pattern: ^[-A-Za-z0-9_.]+$
                              description: "The name to ask for (SNI). Default: the first DNS name."
                            starttls:
                              type: string
                              enum:
                                - postgres
                              description: The protocol to speak before TLS.
                            interval:
                              type: string
                              maxLength: 64
                              description: "How often to connect. Default: 1m."
                              x-kubernetes-validations:
                                - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                                  message: is not a duration. Write "90d" or "2160h".
                                - rule: "!self.matches('^(0|[0-9]{1,6}(ns|us|ms|s))$') || duration(self) >=
                                    duration('1s')"
                                  message: is too short. Write "1s" or more.
                            grace:
                              type: string
                              maxLength: 64
                              description: "How long a server may lack the current certificate. Default: 10m,
                                or half of the time from renewal to expiry if
                                that is less."
                              x-kubernetes-validations:
                                - rule: self.matches('^[+]?(0|(([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d))+)$')
                                  message: is not a duration. Write "90d" or "2160h".
                          description: A server that should send this certificate.
                          x-kubernetes-validations:
                            - rule: "(has(self.address) ? 1 : 0) + (has(self.service) ? 1 : 0) == 1"
                              message: must have exactly one of address, service.
                        description: Perennial connects to these by TLS, and the condition Served says
                          whether they send the certificate.
                      additionalOutputFormats:
                        maxItems: 10
                        type: array
                        items:
                          type: object
                          properties:
                            type:
                              type: string
                              enum:
                                - DER
                                - CombinedPEM
                              description: "DER adds key.der. CombinedPEM adds tls-combined.pem: the key, then
                                the chain."
                          required:
                            - type
                        description: More keys for the Secret, with the same contents in other forms.
                      encodeUsagesInRequest:
                        type: boolean
                        description: Whether a signing request carries the usages. The selfSigned and ca
                          issuers send no request, so they ignore it.
                      revisionHistoryLimit:
                        type: integer
                        minimum: 1
                        description: "How many CertificateRequests are kept, where an external issuer or
                          an approver needs them. Default: 1."
                      deletionPolicy:
                        type: string
                        enum:
                          - Orphan
                          - Delete
                          - Revoke
                        description: What happens to the Secret when this is deleted. Orphan (default)
                          keeps it. Delete removes it, if Perennial created it.
                          Revoke revokes the certificate first.
                      name:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        description: The Certificate, and for a CA the Issuer, are named TREE-NAME.
                      signedBy:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        description: The name of the CA entry that signs this one. With neither this nor
                          issuerRef, it signs itself.
                      kubeconfig:
                        type: object
                        properties:
                          server:
                            type: string
                            maxLength: 2048
                            pattern: ^https:\/\/[!-~]+$
                            description: The URL of the API server.
                        required:
                          - server
                        description: Adds the key "kubeconfig" to the Secret. It logs in with this
                          certificate, and trusts its roots.
                    required:
                      - name
                  description: The roots, intermediates and leaves, in any order.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                keyPairs:
                  maxItems: 1000
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        description: The Secret is named TREE-NAME, unless secretName says otherwise.
                      secretName:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        description: "Default: TREE-NAME."
                      privateKey:
                        type: object
                        properties:
                          algorithm:
                            type: string
                            enum:
                              - ECDSA
                              - RSA
                              - Ed25519
                            description: "Default: ECDSA, or RSA if size is 2048 or more."
                          size:
                            type: integer
                            description: "In bits. ECDSA: 256 (default), 384 or 521. RSA: 2048 (default) to
                              8192. Ed25519 ignores it."
                        description: The key to make. A change does not replace a key that exists.
                        x-kubernetes-validations:
                          - rule: "!has(self.size) || (has(self.algorithm) && self.algorithm == 'Ed25519')
                              || (self.size in [256, 384, 521] &&
                              (!has(self.algorithm) || self.algorithm ==
                              'ECDSA')) || (self.size >= 2048 && self.size <=
                              8192 && self.size % 8 == 0 &&
                              (!has(self.algorithm) || self.algorithm ==
                              'RSA'))"
                            message: size does not fit the algorithm. Use 256, 384 or 521 for ECDSA, or a
                              multiple of 8 from 2048 to 8192 for RSA.
                      deletionPolicy:
                        type: string
                        enum:
                          - Orphan
                          - Delete
                        description: Orphan (default) keeps the Secret when this is deleted. Delete
                          removes it, if Perennial created it.
                    required:
                      - name
                  description: Keys with no certificate, as private.pem and public.pem. Each is
                    made once and never renewed.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
              description: The PKI that is desired.
              x-kubernetes-validations:
                - rule: "!has(self.certificates) || self.certificates.all(entry,
                    !has(entry.signedBy) || !has(entry.issuerRef))"
                  message: An entry cannot have both signedBy and issuerRef. Remove one.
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
                        enum:
                          - "True"
                          - "False"
                          - Unknown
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
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready, which holds when every entry is.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: The state of the entries, summed up.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bundles.perennial.dev
spec:
  group: perennial.dev
  scope: Cluster
  names:
    kind: Bundle
    plural: bundles
    singular: bundle
    shortNames:
      - perbundle
    categories:
      - perennial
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
          description: Keeps a set of roots in a ConfigMap or Secret in every selected
            namespace.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                sources:
                  minItems: 1
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    properties:
                      issuerRef:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The name of the issuer.
                          kind:
                            type: string
                            enum:
                              - Issuer
                              - ClusterIssuer
                            description: "Default: ClusterIssuer, or Issuer if there is a namespace or no
                              ClusterIssuer of that name."
                          namespace:
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            description: "Of an Issuer. Default: the operator's
                              --cluster-resource-namespace."
                          group:
                            type: string
                            enum:
                              - perennial.dev
                              - cert-manager.io
                            description: "The API group of the issuer. Default: perennial.dev."
                        required:
                          - name
                        description: An issuer's roots, through every step of a rotation.
                      secret:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: Its name.
                          selector:
                            type: object
                            properties:
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                                description: Labels that must all be there.
                              matchExpressions:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                      description: A label.
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                      description: What must hold for it.
                                    values:
                                      type: array
                                      items:
                                        type: string
                                      description: For In and NotIn.
                                  required:
                                    - key
                                    - operator
                                description: Conditions that must all hold.
                            description: All that have these labels.
                          key:
                            type: string
                            maxLength: 253
                            pattern: ^[-._a-zA-Z0-9]+$
                            description: The key that holds the certificates, as PEM.
                          includeAllKeys:
                            type: boolean
                            description: Every key that holds any.
                        description: A Secret in the operator's --cluster-resource-namespace.
                        x-kubernetes-validations:
                          - rule: "(has(self.name) ? 1 : 0) + (has(self.selector) ? 1 : 0) == 1"
                            message: must have exactly one of name, selector.
                      configMap:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: Its name.
                          selector:
                            type: object
                            properties:
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                                description: Labels that must all be there.
                              matchExpressions:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                      description: A label.
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                      description: What must hold for it.
                                    values:
                                      type: array
                                      items:
                                        type: string
                                      description: For In and NotIn.
                                  required:
                                    - key
                                    - operator
                                description: Conditions that must all hold.
                            description: All that have these labels.
                          key:
                            type: string
                            maxLength: 253
                            pattern: ^[-._a-zA-Z0-9]+$
                            description: The key that holds the certificates, as PEM.
                          includeAllKeys:
                            type: boolean
                            description: Every key that holds any.
                        description: A ConfigMap in the operator's --cluster-resource-namespace.
                        x-kubernetes-validations:
                          - rule: "(has(self.name) ? 1 : 0) + (has(self.selector) ? 1 : 0) == 1"
                            message: must have exactly one of name, selector.
                      inLine:
                        type: string
                        maxLength: 1048576
                        description: Certificates, as PEM.
                      useDefaultCAs:
                        type: boolean
                        description: "The public roots: Mozilla's, as the operator's Node has them."
                    description: Where some of the certificates come from.
                    x-kubernetes-validations:
                      - rule: "(has(self.issuerRef) ? 1 : 0) + (has(self.secret) ? 1 : 0) +
                          (has(self.configMap) ? 1 : 0) + (has(self.inLine) ? 1
                          : 0) + (has(self.useDefaultCAs) ? 1 : 0) == 1"
                        message: must have exactly one of issuerRef, secret, configMap, inLine,
                          useDefaultCAs.
                  description: Where the certificates come from.
                target:
                  type: object
                  properties:
                    configMap:
                      type: object
                      properties:
                        key:
                          type: string
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          description: The key for the certificates, as PEM.
                        metadata:
                          type: object
                          properties:
                            labels:
                              type: object
                              additionalProperties:
                                type: string
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              description: Labels for the Secret.
                            annotations:
                              type: object
                              additionalProperties:
                                type: string
                              description: Annotations for the Secret.
                          description: Metadata to keep on it.
                      required:
                        - key
                      description: A ConfigMap with the Bundle's name.
                    secret:
                      type: object
                      properties:
                        key:
                          type: string
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          description: The key for the certificates, as PEM.
                        metadata:
                          type: object
                          properties:
                            labels:
                              type: object
                              additionalProperties:
                                type: string
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              description: Labels for the Secret.
                            annotations:
                              type: object
                              additionalProperties:
                                type: string
                              description: Annotations for the Secret.
                          description: Metadata to keep on it.
                      required:
                        - key
                      description: A Secret with the Bundle's name.
                    additionalFormats:
                      type: object
                      properties:
                        pkcs12:
                          type: object
                          properties:
                            key:
                              type: string
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              description: Its key.
                            password:
                              type: string
                              maxLength: 1024
                              pattern: ^[ -~]*$
                              description: "Default: none, so that it is not encrypted."
                            profile:
                              type: string
                              enum:
                                - LegacyRC2
                                - LegacyDES
                                - Modern2023
                                - Modern2026
                              description: "Default: LegacyDES, which is also written for LegacyRC2.
                                Modern2023 is AES. Modern2026 adds PBMAC1, which
                                needs OpenSSL 3.4 or Java 26."
                          required:
                            - key
                          description: A PKCS#12 truststore.
                        jks:
                          type: object
                          properties:
                            key:
                              type: string
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              description: Its key.
                            password:
                              type: string
                              minLength: 1
                              maxLength: 1024
                              description: "Default: changeit."
                          required:
                            - key
                          description: A JKS truststore.
                      description: The same certificates in other forms, beside the PEM.
                    namespaceSelector:
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties:
                            type: string
                          description: Labels that must all be there.
                        matchExpressions:
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                description: A label.
                              operator:
                                type: string
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                description: What must hold for it.
                              values:
                                type: array
                                items:
                                  type: string
                                description: For In and NotIn.
                            required:
                              - key
                              - operator
                          description: Conditions that must all hold.
                      description: "Which namespaces get it. Default: all."
                  description: Where the certificates go.
                useCACertsOnly:
                  type: boolean
                  description: Leaves out certificates that are not a CA.
              required:
                - sources
                - target
              description: The trust that is desired.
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
                        enum:
                          - "True"
                          - "False"
                          - Unknown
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
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready, which holds when every source reads and every target is
                    current, and Expiring.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                notAfter:
                  type: string
                  format: date-time
                  description: When the first of the certificates ends that a person has to
                    replace.
                nextStepTime:
                  type: string
                  format: date-time
                  description: When the warning of that begins.
                certificates:
                  type: integer
                  description: How many it holds.
                namespaces:
                  type: integer
                  description: How many are selected.
                digest:
                  type: string
                  description: The SHA-256 of the PEM that was last put together from good
                    sources.
              description: Whether the targets are current.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: keyproviders.perennial.dev
spec:
  group: perennial.dev
  scope: Namespaced
  names:
    kind: KeyProvider
    plural: keyproviders
    singular: keyprovider
    shortNames:
      - perkeyprovider
    categories:
      - perennial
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
          description: A key service in which the CAs of its namespace can have their
            keys, so that no Secret holds them.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                vaultTransit:
                  type: object
                  properties:
                    server:
                      type: string
                      maxLength: 2048
                      pattern: ^https?:\/\/[^\s/@?#]+(\/[!-~]*)?$
                      description: The server, such as https://vault.example:8200.
                    path:
                      type: string
                      maxLength: 1024
                      pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                      description: Where the engine is mounted, such as transit.
                    namespace:
                      type: string
                      maxLength: 1024
                      pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                      description: The namespace in Vault.
                    auth:
                      type: object
                      properties:
                        tokenSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                operator's --cluster-resource-namespace.
                            key:
                              type: string
                              maxLength: 253
                              description: "Its key. Default: token."
                          required:
                            - name
                          description: A token. One that can be renewed is.
                        appRole:
                          type: object
                          properties:
                            path:
                              type: string
                              maxLength: 1024
                              pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                              description: "Where the method is mounted. Default: approle."
                            roleId:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The role id.
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                    operator's --cluster-resource-namespace.
                                key:
                                  type: string
                                  maxLength: 253
                                  description: "Its key. Default: the only one."
                              required:
                                - name
                              description: The secret id.
                          required:
                            - roleId
                            - secretRef
                          description: Logs in with an AppRole.
                        kubernetes:
                          type: object
                          properties:
                            mountPath:
                              type: string
                              maxLength: 1024
                              pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                              description: "Default: /v1/auth/kubernetes."
                            role:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The role to log in as.
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                                    operator's --cluster-resource-namespace.
                                key:
                                  type: string
                                  maxLength: 253
                                  description: "Its key. Default: token."
                              required:
                                - name
                              description: A token of a service account.
                            serviceAccountRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: A service account beside the issuer's Secrets. It cannot be the
                                    operator's own.
                                audiences:
                                  maxItems: 20
                                  type: array
                                  items:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: An audience.
                                  description: More audiences, beside the URL in server and
                                    vault://NAMESPACE/ISSUER, or vault://ISSUER
                                    for a ClusterIssuer.
                              required:
                                - name
                              description: A short-lived token is requested for this account. The operator
                                needs "create" on its "token".
                          required:
                            - role
                          description: Logs in as a service account.
                          x-kubernetes-validations:
                            - rule: "(has(self.secretRef) ? 1 : 0) + (has(self.serviceAccountRef) ? 1 : 0) ==
                                1"
                              message: must have exactly one of secretRef, serviceAccountRef.
                        clientCertificate:
                          type: object
                          properties:
                            mountPath:
                              type: string
                              maxLength: 1024
                              pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                              description: "Default: /v1/auth/cert."
                            name:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: "The role to log in as. Default: any that fits."
                            secretName:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: "A Secret with tls.crt and tls.key. Default: clientCertSecretRef
                                and clientKeySecretRef."
                          description: Logs in with a client certificate.
                        aws:
                          type: object
                          properties:
                            mountPath:
                              type: string
                              maxLength: 1024
                              pattern: ^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$
                              description: "Default: /v1/auth/aws."
                            role:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The role in Vault to log in as.
                            region:
                              type: string
                              maxLength: 64
                              pattern: ^[-a-z0-9]*$
                              description: "Whose STS the login is signed for. Default: AWS_REGION, or
                                us-east-1. With the operator's own credentials,
                                AWS_REGION comes first."
                            serviceAccountRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: A service account beside the issuer's Secrets. It cannot be the
                                    operator's own.
                                audiences:
                                  maxItems: 20
                                  type: array
                                  items:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: An audience.
                                  description: More audiences, beside sts.amazonaws.com.
                              required:
                                - name
                              description: A short-lived token is requested for this account. The operator
                                needs "create" on its "token".
                            iamRoleArn:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The IAM role to assume with the token of that account.
                            vaultHeaderValue:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The method's iam_server_id_header_value, if it has one.
                          required:
                            - role
                          description: Logs in as an IAM role. Without serviceAccountRef, that is the
                            operator's own, if its flags allow.
                      description: How to log in.
                      x-kubernetes-validations:
                        - rule: "(has(self.tokenSecretRef) ? 1 : 0) + (has(self.appRole) ? 1 : 0) +
                            (has(self.kubernetes) ? 1 : 0) +
                            (has(self.clientCertificate) ? 1 : 0) +
                            (has(self.aws) ? 1 : 0) == 1"
                          message: must have exactly one of tokenSecretRef, appRole, kubernetes,
                            clientCertificate, aws.
                    caBundle:
                      type: string
                      maxLength: 1048576
                      description: "The roots that the server's own certificate must lead to, as PEM
                        in base64. Default: the public roots."
                    caBundleSecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          maxLength: 253
                          description: "Its key. Default: ca.crt."
                      required:
                        - name
                      description: caBundle, as PEM in a Secret.
                    serverName:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: "The name to expect in the server's certificate. Default: its
                        host."
                    clientCertSecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          maxLength: 253
                          description: "Its key. Default: tls.crt."
                      required:
                        - name
                      description: A certificate for a server that demands one.
                    clientKeySecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          maxLength: 253
                          description: "Its key. Default: tls.key."
                      required:
                        - name
                      description: Its key.
                  required:
                    - server
                    - path
                    - auth
                  description: A Transit engine in HashiCorp Vault.
                  x-kubernetes-validations:
                    - rule: "(has(self.caBundle) ? 1 : 0) + (has(self.caBundleSecretRef) ? 1 : 0) <=
                        1"
                      message: must have at most one of caBundle, caBundleSecretRef.
                awsKms:
                  type: object
                  properties:
                    region:
                      type: string
                      maxLength: 64
                      pattern: ^[-a-z0-9]*$
                      description: "Where the keys are. Default: AWS_REGION, or us-east-1."
                    endpoint:
                      type: string
                      maxLength: 2048
                      pattern: ^https?:\/\/[^\s/@?#]+(\/[!-~]*)?$
                      description: In the place of that region's, such as a VPC endpoint.
                    accessKeyID:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: The id of an access key.
                    accessKeyIDSecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          maxLength: 253
                          description: "Its key. Default: the only one."
                      required:
                        - name
                      description: The id of an access key, from a Secret.
                    secretAccessKeySecretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret, in the Issuer's namespace. For a ClusterIssuer, in the
                            operator's --cluster-resource-namespace.
                        key:
                          type: string
                          maxLength: 253
                          description: "Its key. Default: the only one."
                      required:
                        - name
                      description: The secret of that key. With no key and no auth, the operator's own
                        credentials are used, if its flags allow.
                    role:
                      type: string
                      minLength: 1
                      maxLength: 2048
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
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: A service account beside the issuer's Secrets. It cannot be the
                                    operator's own.
                                audiences:
                                  maxItems: 20
                                  type: array
                                  items:
                                    type: string
                                    minLength: 1
                                    maxLength: 2048
                                    description: An audience.
                                  description: "Default: sts.amazonaws.com."
                              required:
                                - name
                              description: A short-lived token is requested for this account. The operator
                                needs "create" on its "token".
                          required:
                            - serviceAccountRef
                          description: Assumes the role with a token of a service account.
                      required:
                        - kubernetes
                      description: Credentials without a key.
                  description: AWS KMS.
                  x-kubernetes-validations:
                    - rule: "(has(self.accessKeyID) ? 1 : 0) + (has(self.accessKeyIDSecretRef) ? 1 :
                        0) + (has(self.auth) ? 1 : 0) <= 1"
                      message: must have at most one of accessKeyID, accessKeyIDSecretRef, auth.
                custom:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: The name that the program gave it.
                    config:
                      type: object
                      description: Handed to it as it is.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - name
                  description: A key provider that a program brings when it embeds the operator.
              description: Where the keys are made and sign.
              x-kubernetes-validations:
                - rule: "(has(self.vaultTransit) ? 1 : 0) + (has(self.awsKms) ? 1 : 0) +
                    (has(self.custom) ? 1 : 0) == 1"
                  message: must have exactly one of vaultTransit, awsKms, custom.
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
                        enum:
                          - "True"
                          - "False"
                          - Unknown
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
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready. KeysUsable and KeysUnneeded only when there is something to
                    say.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                keys:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: Its name at the provider.
                      id:
                        type: string
                        description: The id that the provider gave it, if it has ids.
                      keyId:
                        type: string
                        description: "For one in use: the SHA-1 of its public key in hex, as its
                          certificates have it."
                      secretName:
                        type: string
                        description: The Secret that it was made for.
                      inUse:
                        type: boolean
                        description: Whether a Secret refers to it. One that is not in use can still
                          sign.
                      fault:
                        type: string
                        description: Why one that is in use cannot sign.
                    required:
                      - name
                      - secretName
                      - inUse
                  description: Those in use, and the last 100 others that Perennial made there and
                    that are not known to be gone.
                failedAttempts:
                  type: integer
                  description: Failed attempts to use the provider since the last success.
                nextAttemptTime:
                  type: string
                  format: date-time
                  description: When the next attempt is made.
                failedInputs:
                  type: string
                  description: A hash of what the last attempt had to work with. If that changes,
                    it is retried at once.
              description: Whether the provider can be used, and which keys it has.
