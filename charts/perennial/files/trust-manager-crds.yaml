# Made by "npm run generate".
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bundles.trust.cert-manager.io
spec:
  group: trust.cert-manager.io
  scope: Cluster
  names:
    kind: Bundle
    plural: bundles
    singular: bundle
    shortNames: []
    categories:
      - cert-manager
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Synced
          jsonPath: .status.conditions[?(@.type=="Synced")].status
          type: string
        - name: Reason
          jsonPath: .status.conditions[?(@.type=="Synced")].reason
          type: string
        - priority: 1
          name: Message
          jsonPath: .status.conditions[?(@.type=="Synced")].message
          type: string
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          type: object
          description: A Bundle in trust-manager's form, served by Perennial.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                sources:
                  minItems: 1
                  type: array
                  items:
                    type: object
                    properties:
                      secret:
                        type: object
                        properties:
                          name:
                            type: string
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
                                      description: What must hold for it.
                                    values:
                                      type: array
                                      items:
                                        type: string
                                      description: For In and NotIn.
                                  x-kubernetes-preserve-unknown-fields: true
                                description: Conditions that must all hold.
                            description: All that have these labels.
                            x-kubernetes-preserve-unknown-fields: true
                          key:
                            type: string
                            description: The key that holds the certificates, as PEM.
                          includeAllKeys:
                            type: boolean
                            description: Every key that holds any.
                        description: A Secret in the operator's --cluster-resource-namespace.
                        x-kubernetes-preserve-unknown-fields: true
                      configMap:
                        type: object
                        properties:
                          name:
                            type: string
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
                                      description: What must hold for it.
                                    values:
                                      type: array
                                      items:
                                        type: string
                                      description: For In and NotIn.
                                  x-kubernetes-preserve-unknown-fields: true
                                description: Conditions that must all hold.
                            description: All that have these labels.
                            x-kubernetes-preserve-unknown-fields: true
                          key:
                            type: string
                            description: The key that holds the certificates, as PEM.
                          includeAllKeys:
                            type: boolean
                            description: Every key that holds any.
                        description: A ConfigMap in the operator's --cluster-resource-namespace.
                        x-kubernetes-preserve-unknown-fields: true
                      inLine:
                        type: string
                        description: Certificates, as PEM.
                      useDefaultCAs:
                        type: boolean
                        description: "The public roots: Mozilla's, as the operator's Node has them."
                    description: Where some of the certificates come from.
                    x-kubernetes-preserve-unknown-fields: true
                  description: Where the certificates come from.
                target:
                  type: object
                  properties:
                    configMap:
                      type: object
                      properties:
                        key:
                          type: string
                          description: The key for the certificates, as PEM.
                        metadata:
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
                          description: Metadata to keep on it.
                          x-kubernetes-preserve-unknown-fields: true
                      description: A ConfigMap with the Bundle's name.
                      x-kubernetes-preserve-unknown-fields: true
                    secret:
                      type: object
                      properties:
                        key:
                          type: string
                          description: The key for the certificates, as PEM.
                        metadata:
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
                          description: Metadata to keep on it.
                          x-kubernetes-preserve-unknown-fields: true
                      description: A Secret with the Bundle's name.
                      x-kubernetes-preserve-unknown-fields: true
                    additionalFormats:
                      type: object
                      properties:
                        pkcs12:
                          type: object
                          properties:
                            key:
                              type: string
                              description: Its key.
                            password:
                              type: string
                              description: "Default: none, so that it is not encrypted."
                            profile:
                              type: string
                              description: "Default: LegacyDES, which is also written for LegacyRC2.
                                Modern2023 is AES. Modern2026 adds PBMAC1, which
                                needs OpenSSL 3.4 or Java 26."
                          description: A PKCS#12 truststore.
                          x-kubernetes-preserve-unknown-fields: true
                        jks:
                          type: object
                          properties:
                            key:
                              type: string
                              description: Its key.
                            password:
                              type: string
                              description: "Default: changeit."
                          description: A JKS truststore.
                          x-kubernetes-preserve-unknown-fields: true
                      description: The same certificates in other forms, beside the PEM.
                      x-kubernetes-preserve-unknown-fields: true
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
                                description: What must hold for it.
                              values:
                                type: array
                                items:
                                  type: string
                                description: For In and NotIn.
                            x-kubernetes-preserve-unknown-fields: true
                          description: Conditions that must all hold.
                      description: "Which namespaces get it. Default: all."
                      x-kubernetes-preserve-unknown-fields: true
                  description: Where the certificates go.
                  x-kubernetes-preserve-unknown-fields: true
              description: The trust that is desired.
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
                  description: Synced, which holds when every source reads and every target is
                    current, Contents and Expiring.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                defaultCAVersion:
                  type: string
                  description: Whose public roots useDefaultCAs stands for.
              x-kubernetes-preserve-unknown-fields: true
