# Apply this in the source namespace: kubectl apply -n secret-sync -f sample.yaml
apiVersion: v1
kind: Secret
metadata:
  name: shared-token
  annotations:
    secret-sync.example.com/namespaces: shared-token=true
type: Opaque
data:
  token: ZXhhbXBsZQ==
