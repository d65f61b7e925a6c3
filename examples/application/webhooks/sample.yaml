apiVersion: example.com/v1
kind: Application
metadata:
  name: my-web-app
spec:
  image: nginx:1.21.6
  replicas: 2
  port: 80
