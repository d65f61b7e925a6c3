apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront-65lrtmyx7x
  namespace: default
spec:
  replicas: 2
  selector:
    matchLabels:
      deploy.example.com/blue-green: storefront
      deploy.example.com/revision: 65lrtmyx7x
  template:
    metadata:
      labels:
        deploy.example.com/blue-green: storefront
        deploy.example.com/revision: 65lrtmyx7x
    spec:
      containers:
      - image: nginxinc/nginx-unprivileged:1.27-alpine
        name: web
        ports:
        - containerPort: 8080
          name: http
        readinessProbe:
          httpGet:
            port: http
        resources:
          requests:
            cpu: 10m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
---
apiVersion: v1
kind: Service
metadata:
  name: storefront
  namespace: default
spec:
  ports:
  - port: 80
    targetPort: http
  selector:
    deploy.example.com/blue-green: storefront
    deploy.example.com/revision: 65lrtmyx7x
---
apiVersion: deploy.example.com/v1
kind: BlueGreen
metadata:
  name: storefront
  namespace: default
spec:
  port: 80
  replicas: 2
  scaleDownDelay: 30s
  template:
    spec:
      containers:
      - image: nginxinc/nginx-unprivileged:1.27-alpine
        name: web
        ports:
        - containerPort: 8080
          name: http
        readinessProbe:
          httpGet:
            port: http
        resources:
          requests:
            cpu: 10m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
status:
  active:
    revision: 65lrtmyx7x
    template:
      spec:
        containers:
        - image: nginxinc/nginx-unprivileged:1.27-alpine
          name: web
          ports:
          - containerPort: 8080
            name: http
          readinessProbe:
            httpGet:
              port: http
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
        securityContext:
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
  conditions:
  - lastTransitionTime: "2030-01-01T00:00:00Z"
    message: 'deployments[tgrwtxqnih]: Deployment storefront-65lrtmyx7x: its controller
      has not seen the latest change yet'
    observedGeneration: 1
    reason: RollingOut
    status: "False"
    type: Ready
  observedGeneration: 1
  previous: []
