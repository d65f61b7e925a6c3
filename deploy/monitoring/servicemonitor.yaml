apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: kindred
  labels:
    app.kubernetes.io/name: kindred
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kindred
  endpoints:
    - port: metrics
      interval: 30s
