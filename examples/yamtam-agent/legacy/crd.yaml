# The CRD that older clusters hold: its status has no conditions and no
# observedGeneration. The rule works with it unchanged.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: yamtamagents.yamtam.io
spec:
  group: yamtam.io
  scope: Namespaced
  names:
    kind: YamtamAgent
    plural: yamtamagents
    singular: yamtamagent
    shortNames: [ya]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Tier, type: string, jsonPath: .spec.tier}
        - {name: Replicas, type: integer, jsonPath: .spec.replicas}
        - {name: Status, type: string, jsonPath: .status.phase}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [tier, skills]
              properties:
                tier:
                  description: How much CPU and memory each replica gets.
                  type: string
                  enum: [fast, power]
                skills:
                  description: The skills that the agent loads. May be empty.
                  type: array
                  items: {type: string}
                replicas:
                  type: integer
                  format: int32
                  minimum: 1
                  default: 1
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum: [Pending, Running, Failed]
                ready:
                  description: Whether the Deployment has rolled out.
                  type: boolean
                message:
                  type: string
