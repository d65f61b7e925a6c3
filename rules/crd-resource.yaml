# yaml-language-server: $schema=../docs/rule.schema.json
# Copies spec.foo to a ConfigMap and to status.bar, and announces each change.
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata:
  name: crd-resource
spec:
  watch:
    apiVersion: crd.example.com/v1
    resource: crdresources
  params:
    notifyURL: "" # empty: post nothing
  endpoints:
    listener:
      url: ${params.notifyURL}
  steps:
    - id: configMap
      apply:
        apiVersion: v1
        kind: ConfigMap # gets the parent's name and namespace
        data:
          foo: ${self.spec.foo}

    # An Event or a request goes out only when it differs from the last one.
    - id: announce
      event:
        type: Normal
        reason: FooChanged
        message: foo is now "${self.spec.foo}"

    - id: notify
      when: ${params.notifyURL != ''}
      http:
        endpoint: listener
        method: POST
        body:
          namespace: ${self.metadata.namespace}
          name: ${self.metadata.name}
          foo: ${self.spec.foo}

  status:
    bar: ${self.spec.foo}
    observedGeneration: ${self.metadata.generation}
  conditions:
    - type: Ready
