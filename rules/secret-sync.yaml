# yaml-language-server: $schema=../docs/rule.schema.json
# Copies an annotated Secret into every namespace that the annotation's label
# selector matches.
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata:
  name: secret-sync
spec:
  watch:
    apiVersion: v1
    resource: secrets
    namespaces:
      - ${params.sourceNamespace}
    when: ${'secret-sync.example.com/namespaces' in self.metadata.?annotations.orValue({})}
  params:
    # Whoever can write Secrets here can put one into any namespace.
    sourceNamespace: secret-sync
  steps:
    - id: targets
      anyNamespace: true
      list:
        apiVersion: v1
        kind: Namespace
        selector: ${self.metadata.annotations['secret-sync.example.com/namespaces']}

    - id: copies
      forEach: ${targets}
      as: target
      when: ${target.metadata.name != self.metadata.namespace && !has(target.metadata.deletionTimestamp)}
      anyNamespace: true
      recreate: true # neither a Secret's type nor an immutable one's data can be updated
      apply:
        apiVersion: v1
        kind: Secret
        # Labels and annotations stay behind, so a copy is never taken for a source.
        metadata:
          namespace: ${target.metadata.name}
        type: ${self.?type}
        immutable: ${self.?immutable}
        data: ${self.?data}
