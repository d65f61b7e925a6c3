apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backuppolicies.ops.io
spec:
  group: ops.io
  scope: Namespaced
  names:
    kind: BackupPolicy
    plural: backuppolicies
    singular: backuppolicy
    shortNames: [bp]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Schedule, type: string, jsonPath: .spec.schedule}
        - {name: Status, type: string, jsonPath: .status.phase}
        - {name: Last Backup, type: date, jsonPath: .status.lastBackupTime}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [schedule, targetPVC]
              properties:
                schedule:
                  description: When to back up, as a CronJob reads it. A bad schedule is reported in the status.
                  type: string
                  minLength: 1
                targetPVC:
                  description: The PersistentVolumeClaim to copy, in this namespace.
                  type: string
                  maxLength: 253
                  pattern: '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'
                retentionDays:
                  description: How long each copy is kept, counted from when it was made.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 30
                  default: 7
                runAsUser:
                  description: A user ID that may read the claim's files. Defaults to 65534 (nobody).
                  type: integer
                  format: int64
                  minimum: 1
                  maximum: 2147483647
            status:
              type: object
              properties:
                phase:
                  description: The state of the latest backup Job.
                  type: string
                  enum: [Pending, Running, Completed, Failed]
                lastBackupTime:
                  description: When a backup last succeeded.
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
