apiVersion: example.cats.io/v1alpha1
kind: Cat
metadata:
  name: felix
spec:
  totalLives: 3
  message: hello, world!
  duration: 2s
