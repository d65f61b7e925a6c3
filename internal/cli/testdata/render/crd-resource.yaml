apiVersion: v1
data:
  foo: hello
kind: ConfigMap
metadata:
  name: example
  namespace: default
---
apiVersion: crd.example.com/v1
kind: CRDResource
metadata:
  name: example
  namespace: default
spec:
  foo: hello
status:
  bar: hello
  conditions:
  - lastTransitionTime: "2030-01-01T00:00:00Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  observedGeneration: 1
