apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applications.example.com
spec:
  group: example.com
  scope: Namespaced
  names:
    kind: Application
    plural: applications
    singular: application
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.observedReplicas
          labelSelectorPath: .status.selector
      additionalPrinterColumns:
        - {name: Image, type: string, jsonPath: .spec.image}
        - {name: Desired, type: integer, jsonPath: .spec.replicas}
        - {name: Available, type: integer, jsonPath: .status.observedReplicas}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image, port]
              properties:
                image:
                  type: string
                  minLength: 1
                replicas:
                  description: The number of Pods.
                  type: integer
                  format: int32
                  minimum: 0
                  default: 1
                port:
                  description: The port that the container listens on and the Service offers.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 65535
                environment:
                  description: The container's variables. As in a Pod, $(NAME) refers to an earlier one.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string, minLength: 1}
                      value: {type: string}
                exposePublic:
                  description: Adds an Ingress, and a route in the API gateway if there is one.
                  type: boolean
                host:
                  description: The host name that the Ingress answers for. Without one it answers for all.
                  type: string
                  maxLength: 253
                  pattern: '^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
            status:
              type: object
              properties:
                observedReplicas:
                  description: The number of ready Pods.
                  type: integer
                  format: int32
                selector:
                  description: The Pods' label selector, for autoscalers.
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
