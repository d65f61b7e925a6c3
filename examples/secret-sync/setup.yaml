apiVersion: v1
kind: Namespace
metadata:
  name: secret-sync
---
apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels:
    shared-token: "true"
---
apiVersion: v1
kind: Namespace
metadata:
  name: team-b
  labels:
    shared-token: "true"
