apiVersion: crd.example.com/v1
kind: CRDResource
metadata:
  name: example
spec:
  foo: hello
