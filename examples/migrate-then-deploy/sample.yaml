apiVersion: deploy.example.com/v1
kind: MigratedApp
metadata:
  name: shop
spec:
  image: nginxinc/nginx-unprivileged:1.27-alpine
  migrate: [echo, migrating the database]
  replicas: 2
