apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-web-app
  namespace: default
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/instance: my-web-app
      app.kubernetes.io/name: application
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: my-web-app
        app.kubernetes.io/name: application
    spec:
      containers:
      - image: nginx:1.21.6
        name: app-container
        ports:
        - containerPort: 80
        readinessProbe:
          tcpSocket:
            port: 80
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - NET_RAW
      securityContext:
        runAsNonRoot: false
        seccompProfile:
          type: RuntimeDefault
---
apiVersion: v1
kind: Service
metadata:
  name: my-web-app
  namespace: default
spec:
  ports:
  - port: 80
    targetPort: 80
  selector:
    app.kubernetes.io/instance: my-web-app
    app.kubernetes.io/name: application
  type: ClusterIP
---
apiVersion: example.com/v1
kind: Application
metadata:
  name: my-web-app
  namespace: default
spec:
  image: nginx:1.21.6
  port: 80
  replicas: 2
status:
  conditions:
  - lastTransitionTime: "2030-01-01T00:00:00Z"
    message: ""
    observedGeneration: 1
    reason: NotAvailable
    status: "False"
    type: Available
  - lastTransitionTime: "2030-01-01T00:00:00Z"
    message: 'Deployment my-web-app: its controller has not seen the latest change
      yet'
    observedGeneration: 1
    reason: NotDeploymentReady
    status: "False"
    type: DeploymentReady
  - lastTransitionTime: "2030-01-01T00:00:00Z"
    message: 'deployment: Deployment my-web-app: its controller has not seen the latest
      change yet'
    observedGeneration: 1
    reason: Progressing
    status: "False"
    type: Ready
  observedGeneration: 1
  observedReplicas: 0
  selector: app.kubernetes.io/instance=my-web-app,app.kubernetes.io/name=application
