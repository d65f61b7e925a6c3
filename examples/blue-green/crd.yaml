apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bluegreens.deploy.example.com
spec:
  group: deploy.example.com
  scope: Namespaced
  names:
    kind: BlueGreen
    plural: bluegreens
    singular: bluegreen
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Replicas, type: integer, jsonPath: .spec.replicas}
        - {name: Active, type: string, jsonPath: .status.active.revision}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [template]
              properties:
                replicas:
                  type: integer
                  format: int32
                  minimum: 1
                  default: 1
                port:
                  description: The Service's port. It leads to the container port named http.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 65535
                  default: 80
                scaleDownDelay:
                  description: How long the old Pods stay after the Service has left them.
                  type: string
                  maxLength: 32
                  default: 30s
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('0s')
                      message: must be a duration such as 5s or 1m30s, and not negative
                template:
                  description: A Pod template. Each change starts a rollout.
                  type: object
                  required: [spec]
                  properties:
                    metadata:
                      type: object
                      properties:
                        labels:
                          type: object
                          additionalProperties: {type: string}
                        annotations:
                          type: object
                          additionalProperties: {type: string}
                    spec:
                      description: A Pod's spec, checked by the server when the Deployment is made.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                active:
                  description: The revision that the Service selects.
                  type: object
                  x-kubernetes-map-type: atomic
                  required: [revision, template]
                  properties:
                    revision:
                      description: The hash of the template.
                      type: string
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                previous:
                  description: Revisions that were active before, newest first.
                  type: array
                  items:
                    type: object
                    required: [revision, template]
                    properties:
                      revision:
                        description: The hash of the template.
                        type: string
                      template:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      scaleDownAt:
                        description: Set once the Service has left this revision.
                        type: string
                        format: date-time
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
