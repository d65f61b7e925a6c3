apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata:
  name: application
spec:
  watch:
    apiVersion: bench.example.com/v1
    kind: Application
  steps:
    - id: secret
      get:
        apiVersion: v1
        kind: Secret
        name: ${self.metadata.name}
    - id: deployment
      apply:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          annotations:
            token-length: ${string(size(secret.data.token))}
        spec:
          replicas: ${self.spec.replicas}
          selector:
            matchLabels:
              app: ${self.metadata.name}
          template:
            metadata:
              labels:
                app: ${self.metadata.name}
            spec:
              containers:
                - name: app
                  image: ${self.spec.image}
                  ports:
                    - containerPort: ${self.spec.port}
    - id: service
      apply:
        apiVersion: v1
        kind: Service
        spec:
          selector:
            app: ${self.metadata.name}
          ports:
            - port: ${self.spec.port}
              targetPort: ${self.spec.port}
  status:
    observedGeneration: ${self.metadata.generation}
    readyReplicas: ${deployment.?status.?readyReplicas.orValue(0)}
