apiVersion: v1
kind: Pod
metadata:
  labels:
    app.kubernetes.io/instance: felix
    app.kubernetes.io/name: cat
  name: felix-life-1
  namespace: default
spec:
  automountServiceAccountToken: false
  containers:
  - args:
    - hello, world!
    command:
    - printf
    - '%s\n'
    image: busybox:1.37
    name: cat
    resources:
      requests:
        cpu: 10m
        memory: 16Mi
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
  restartPolicy: Never
  securityContext:
    runAsNonRoot: true
    runAsUser: 65534
    seccompProfile:
      type: RuntimeDefault
---
apiVersion: example.cats.io/v1alpha1
kind: Cat
metadata:
  name: felix
  namespace: default
spec:
  duration: 2s
  message: hello, world!
  totalLives: 3
status:
  conditions:
  - lastTransitionTime: "2030-01-01T00:00:00Z"
    message: Life 1 of 3
    observedGeneration: 1
    reason: Running
    status: "False"
    type: Ready
  currentLife: 1
  lastCatPodCreatedTime: "2030-01-01T00:00:00Z"
  lastCatPodName: felix-life-1
  message: Life 1 of 3
  observedGeneration: 1
  phase: Running
