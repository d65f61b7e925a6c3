apiVersion: tenancy.example.com/v1
kind: Tenant
metadata:
  name: acme
spec:
  members:
    - name: lead@example.com
      role: admin
    - kind: Group
      name: acme-developers
      role: edit
  quota:
    cpu: "8"
    memory: 16Gi
