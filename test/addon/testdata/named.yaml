# Every name here is the same for each parent, so every grant can be narrow.
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata:
  name: named
spec:
  watch:
    apiVersion: v1
    kind: ServiceAccount
    selector: named=yes
    namespaces: ["${params.home}"]
  params:
    home: default
    vault: default
    greeting: ""
  steps:
    - id: token
      anyNamespace: true
      get: {apiVersion: v1, kind: Secret, namespace: "${params.vault}", name: token}
    - id: copy
      apply:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: settings}
        data: {token: "${token.data.value}", greeting: "${params.greeting}"}
    - id: role
      apply:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: {name: pod-reader}
        rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
    - id: binding
      apply:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pod-reader}
        subjects: [{kind: ServiceAccount, name: "${self.metadata.name}"}]
  finalizer:
    steps:
      - id: never
        waitFor: false
        value: 1
