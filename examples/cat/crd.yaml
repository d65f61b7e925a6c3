apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cats.example.cats.io
spec:
  group: example.cats.io
  scope: Namespaced
  names:
    kind: Cat
    plural: cats
    singular: cat
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Life, type: integer, jsonPath: .status.currentLife}
        - {name: Lives, type: integer, jsonPath: .spec.totalLives}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              default: {}
              properties:
                totalLives:
                  description: How many Pods run, one after another.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 10000
                  default: 9
                message:
                  description: What each Pod prints. Any character but NUL, which no process can be given.
                  type: string
                  maxLength: 128
                  pattern: '^[^\x00]*$'
                  default: hello, world!
                duration:
                  description: The least time from the start of one life to the start of the next.
                  type: string
                  maxLength: 32
                  default: 5s
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('0s')
                      message: must be a duration such as 5s or 1m30s, and not negative
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum: [Running, Completed, Error]
                currentLife:
                  description: The number of the latest life, from 1.
                  type: integer
                  format: int32
                lastCatPodName:
                  type: string
                lastCatPodCreatedTime:
                  type: string
                  format: date-time
                lastCatPodFinishedTime:
                  type: string
                  format: date-time
                message:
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
