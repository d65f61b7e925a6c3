apiVersion: kindred.yamtam.io/v1
kind: RuleTest
rules: ../../rules/secret-sync.yaml
tests:
  - name: copies follow the namespaces and the source
    parent: sample.yaml
    edit:
      metadata: {namespace: secret-sync}
    observed: [setup.yaml]
    expect:
      children:
        Secret/team-a/shared-token:
          metadata: {annotations: null}
          data: {token: ZXhhbXBsZQ==}
        Secret/team-b/shared-token: {}
    then:
      - patch:
          Namespace/team-b:
            metadata: {labels: null}
        edit:
          data: {token: cm90YXRlZA==}
        expect:
          children:
            Secret/team-a/shared-token:
              data: {token: cm90YXRlZA==}
      - edit:
          metadata: {annotations: null}
        expect:
          state: unmatched
          children: {}
          finalizers: []

  - name: a Secret outside the source namespace does not count
    parent: sample.yaml
    observed: [setup.yaml]
    expect:
      state: unmatched
      children: {}
