apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-agent
  namespace: default
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/instance: my-agent
      app.kubernetes.io/name: yamtam-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: my-agent
        app.kubernetes.io/name: yamtam-agent
    spec:
      containers:
      - env:
        - name: YAMTAM_TIER
          value: fast
        - name: YAMTAM_SKILLS
          value: search,summarize
        image: registry.k8s.io/pause:3.10
        name: agent
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 100m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
---
apiVersion: yamtam.io/v1alpha1
kind: YamtamAgent
metadata:
  name: my-agent
  namespace: default
spec:
  replicas: 2
  skills:
  - search
  - summarize
  tier: fast
status:
  conditions:
  - lastTransitionTime: "2030-01-01T00:00:00Z"
    message: 'deployment: Deployment my-agent: its controller has not seen the latest
      change yet'
    observedGeneration: 1
    reason: Progressing
    status: "False"
    type: Ready
  message: 'deployment: Deployment my-agent: its controller has not seen the latest
    change yet'
  observedGeneration: 1
  phase: Pending
  ready: false
