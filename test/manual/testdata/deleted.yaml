apiVersion: web.example.com/v1
kind: Site
metadata:
  name: shop
  deletionTimestamp: "2999-01-01T00:00:00Z"
  finalizers: [web.example.com/purge]
spec:
  port: 8080
