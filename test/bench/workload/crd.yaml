apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applications.bench.example.com
spec:
  group: bench.example.com
  scope: Namespaced
  names:
    kind: Application
    plural: applications
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image, replicas, port]
              properties:
                image: {type: string}
                replicas: {type: integer, format: int32}
                port: {type: integer, format: int32}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                readyReplicas: {type: integer, format: int32}
