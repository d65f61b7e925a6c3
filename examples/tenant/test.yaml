apiVersion: kindred.yamtam.io/v1
kind: RuleTest
rules: ../../rules/tenant.yaml
crds: [crd.yaml]
tests:
  - name: a tenant gets a home, and only that outlasts it
    parent: sample.yaml
    edit:
      spec:
        members: [{name: ann, role: admin}, {kind: Group, name: developers, role: edit}]
    expect:
      state: ready
      children:
        Namespace/acme: {}
        ResourceQuota/acme/tenant:
          spec:
            hard: {requests.cpu: "8", requests.memory: 16Gi}
        RoleBinding/acme/admin-user-ann:
          roleRef: {name: admin}
          subjects: [{kind: User, name: ann}]
        RoleBinding/acme/edit-group-developers: {}
        Secret/acme/tenant-password:
          data: {password: <any>}
      status: {namespace: acme}
    then:
      - edit:
          spec: {members: []}
        expect:
          children:
            Namespace/acme: {}
            ResourceQuota/acme/tenant: {}
            Secret/acme/tenant-password: {}
      - delete: true
        expect:
          state: gone
          children: {Namespace/acme: {}}

  - name: a tenant named kube-system changes nothing there
    parent: sample.yaml
    edit:
      metadata: {name: kube-system}
    observed:
      # The UID makes it someone else's.
      - apiVersion: v1
        kind: Namespace
        metadata: {name: kube-system, uid: the-cluster}
    expect:
      steps: {home: failed, quota: waiting, bindings: waiting, password: waiting}
      children: {}
