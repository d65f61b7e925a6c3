apiVersion: v1
data:
  token: ZXhhbXBsZQ==
kind: Secret
metadata:
  name: shared-token
  namespace: team-a
type: Opaque
---
apiVersion: v1
data:
  token: ZXhhbXBsZQ==
kind: Secret
metadata:
  name: shared-token
  namespace: team-b
type: Opaque
---
apiVersion: v1
data:
  token: ZXhhbXBsZQ==
kind: Secret
metadata:
  annotations:
    secret-sync.example.com/namespaces: shared-token=true
  name: shared-token
  namespace: secret-sync
type: Opaque
