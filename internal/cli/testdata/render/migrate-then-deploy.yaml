apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    deploy.example.com/image: nginxinc/nginx-unprivileged:1.27-alpine
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/name: migrated-app-migration
  name: shop-migrate-24f2jm45bk
  namespace: default
spec:
  backoffLimit: 0
  template:
    spec:
      containers:
      - command:
        - echo
        - migrating the database
        image: nginxinc/nginx-unprivileged:1.27-alpine
        name: migrate
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
      restartPolicy: Never
---
apiVersion: deploy.example.com/v1
kind: MigratedApp
metadata:
  name: shop
  namespace: default
spec:
  image: nginxinc/nginx-unprivileged:1.27-alpine
  migrate:
  - echo
  - migrating the database
  replicas: 2
status:
  conditions:
  - lastTransitionTime: "2030-01-01T00:00:00Z"
    message: 'migration: Job shop-migrate-24f2jm45bk: it has not finished'
    observedGeneration: 1
    reason: Progressing
    status: "False"
    type: Ready
  migratedImages: []
  observedGeneration: 1
  phase: Migrating
# MigratedApp default/shop (rule migrate-then-deploy): step deployment: waiting for migrated
