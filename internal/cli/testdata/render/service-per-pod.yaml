apiVersion: v1
kind: Service
metadata:
  name: web-0
  namespace: default
spec:
  ports:
  - port: 8080
    targetPort: 8080
  selector:
    statefulset.kubernetes.io/pod-name: web-0
---
apiVersion: v1
kind: Service
metadata:
  name: web-1
  namespace: default
spec:
  ports:
  - port: 8080
    targetPort: 8080
  selector:
    statefulset.kubernetes.io/pod-name: web-1
---
apiVersion: v1
kind: Service
metadata:
  name: web-2
  namespace: default
spec:
  ports:
  - port: 8080
    targetPort: 8080
  selector:
    statefulset.kubernetes.io/pod-name: web-2
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    service-per-pod.example.com/port: "8080"
  name: web
  namespace: default
spec:
  replicas: 3
  selector:
    matchLabels:
      app: web
  serviceName: web
  template:
    metadata:
      labels:
        app: web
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
