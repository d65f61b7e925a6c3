apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata:
  name: application
spec:
  watch:
    apiVersion: bench.example.com/v1
    kind: Application
  steps:
    - id: configs
      forEach: ${lists.range(self.spec.replicas)}
      apply:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ${self.metadata.name}-${item}
        data:
          image: ${self.spec.image}
  status:
    observedGeneration: ${self.metadata.generation}
    readyReplicas: 0
