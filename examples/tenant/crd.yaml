apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tenants.tenancy.example.com
spec:
  group: tenancy.example.com
  scope: Cluster
  names:
    kind: Tenant
    plural: tenants
    singular: tenant
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Namespace, type: string, jsonPath: .status.namespace}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            metadata:
              type: object
              properties:
                name: # also names the Namespace
                  type: string
                  maxLength: 63
                  pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
            spec:
              type: object
              default: {}
              properties:
                members:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [kind, name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      kind: {type: string, enum: [User, Group], default: User}
                      name: {type: string, minLength: 1}
                      role:
                        description: The built-in ClusterRole that the member has in the namespace.
                        type: string
                        enum: [admin, edit, view]
                        default: view
                quota:
                  description: The most that the namespace's Pods may request together.
                  type: object
                  default: {}
                  properties:
                    cpu:
                      x-kubernetes-int-or-string: true
                      pattern: '^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$'
                      default: "4"
                    memory:
                      x-kubernetes-int-or-string: true
                      pattern: '^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$'
                      default: 8Gi
                    pods:
                      type: integer
                      format: int32
                      minimum: 0
                      default: 50
            status:
              type: object
              properties:
                namespace:
                  description: The tenant's Namespace, once it has one.
                  type: string
                observedGeneration:
                  description: The generation of the spec that this status describes.
                  type: integer
                  format: int64
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
