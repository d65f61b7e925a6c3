apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sites.web.example.com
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
                replicas: {type: integer, minimum: 1, maximum: 50}
                ratio: {type: number}
                public: {type: boolean}
                tier: {type: string, enum: [small, large]}
                host: {type: string, pattern: '^[a-z.]+$', maxLength: 20}
                target: {x-kubernetes-int-or-string: true}
                aliases: {type: array, items: {type: string}}
                labels: {type: object, additionalProperties: {type: string}}
                extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
                anything: {x-kubernetes-preserve-unknown-fields: true}
                ports:
                  type: array
                  items:
                    type: object
                    required: [port]
                    properties:
                      name: {type: string}
                      port: {type: integer}
                      public: {type: boolean}
            status:
              type: object
              properties:
                phase: {type: string, enum: [Pending, Running]}
                readyReplicas: {type: integer}
                since: {type: string, format: date-time}
                urls: {type: array, items: {type: string}}
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string, pattern: '^[A-Za-z]+$'}
                      message: {type: string}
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
                size: {type: integer}
