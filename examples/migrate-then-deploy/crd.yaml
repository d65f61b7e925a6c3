apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: migratedapps.deploy.example.com
spec:
  group: deploy.example.com
  scope: Namespaced
  names:
    kind: MigratedApp
    plural: migratedapps
    singular: migratedapp
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Deployed, type: string, jsonPath: .status.deployedImage}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image, migrate]
              properties:
                image:
                  description: Runs both the migration and the application, as a user other than root.
                  type: string
                  minLength: 1
                migrate:
                  description: The migration's command, read as a container's command is.
                  type: array
                  minItems: 1
                  items: {type: string}
                replicas:
                  type: integer
                  format: int32
                  minimum: 0
                  default: 1
                secretName:
                  description: A Secret whose keys become variables of the migration and the application.
                  type: string
                  minLength: 1
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum: [Migrating, Deploying, Running, Failed]
                migratedImages:
                  description: Every image whose migration has succeeded. None of these runs again.
                  type: array
                  items: {type: string}
                deployedImage:
                  description: The image in the Deployment.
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
