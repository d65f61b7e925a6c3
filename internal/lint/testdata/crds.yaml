apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.web.example.com}
spec:
  group: web.example.com
  scope: Namespaced
  names: {kind: Site, plural: sites}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [image]
              properties:
                image: {type: string}
                replicas: {type: integer, minimum: 0, maximum: 50}
                port: {type: integer}
                ratio: {type: number}
                public: {type: boolean}
                tier: {type: string, enum: [free, paid]}
                host: {type: string, pattern: '^[a-z.]+$'}
                expires: {type: string, format: date-time}
                surge: {x-kubernetes-int-or-string: true}
                aliases: {type: array, items: {type: string}}
                labels: {type: object, additionalProperties: {type: string}}
                extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
                env:
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      value: {type: string}
                routes:
                  type: array
                  items:
                    type: object
                    required: [path]
                    properties:
                      path: {type: string}
                      port: {type: integer}
            status:
              type: object
              properties:
                phase: {type: string, enum: [Pending, Running, Failed]}
                readyReplicas: {type: integer}
                url: {type: string}
                since: {type: string, format: date-time}
                load: {type: number}
                hosts: {type: array, items: {type: string}}
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string, pattern: '^[A-Za-z]+$'}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
    - name: v1alpha1
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                image: {type: string}
                size: {type: integer}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: regions.web.example.com}
spec:
  group: web.example.com
  scope: Cluster
  names: {kind: Region, plural: regions}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                zone: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: blobs.web.example.com}
spec:
  group: web.example.com
  scope: Namespaced
  names: {kind: Blob, plural: blobs}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
