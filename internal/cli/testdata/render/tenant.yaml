apiVersion: v1
kind: Namespace
metadata:
  labels:
    pod-security.kubernetes.io/enforce: restricted
    tenancy.example.com/tenant: acme
  name: acme
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: tenant
  namespace: acme
spec:
  hard:
    pods: "50"
    requests.cpu: "8"
    requests.memory: 16Gi
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: admin-user-lead-example-com-aej62jmsss
  namespace: acme
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: admin
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: lead@example.com
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: edit-group-acme-developers
  namespace: acme
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: edit
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: acme-developers
---
apiVersion: v1
data:
  password: (random)
kind: Secret
metadata:
  name: tenant-password
  namespace: acme
---
apiVersion: tenancy.example.com/v1
kind: Tenant
metadata:
  name: acme
spec:
  members:
  - kind: User
    name: lead@example.com
    role: admin
  - kind: Group
    name: acme-developers
    role: edit
  quota:
    cpu: "8"
    memory: 16Gi
    pods: 50
status:
  conditions:
  - lastTransitionTime: "2030-01-01T00:00:00Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  namespace: acme
  observedGeneration: 1
