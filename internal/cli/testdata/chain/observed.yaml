apiVersion: chain.example.com/v1
kind: Site
metadata:
  name: old
  ownerReferences: [{kind: Shop, name: books, controller: true}]
spec: {title: books}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: old
  ownerReferences: [{kind: Site, name: old, controller: true}]
