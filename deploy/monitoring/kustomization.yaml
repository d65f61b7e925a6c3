# Needs the Prometheus Operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kindred-system
resources:
  - alerts.yaml
  - servicemonitor.yaml
configMapGenerator:
  - name: kindred-dashboard
    files:
      - kindred.json=dashboard.json
    options:
      disableNameSuffixHash: true
      labels:
        # Grafana's dashboard sidecar looks for this label.
        grafana_dashboard: "1"
