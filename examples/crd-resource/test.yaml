apiVersion: kindred.yamtam.io/v1
kind: RuleTest
rules: ../../rules/crd-resource.yaml
crds: [crd.yaml]
tests:
  - name: foo reaches the ConfigMap and the status
    parent: sample.yaml
    expect:
      state: ready
      children:
        ConfigMap/example:
          data: {foo: hello}
      status: {bar: hello, observedGeneration: 1}
      requests: []
    then:
      # Someone else's edit is undone.
      - patch:
          ConfigMap/example:
            data: {foo: vandalised}
        expect:
          children:
            ConfigMap/example:
              data: {foo: hello}

  - name: each change is announced once
    params: {notifyURL: "https://listener.example.com"}
    parent: sample.yaml
    expect:
      requests:
        - method: POST
          body: {namespace: default, name: example, foo: hello}
      events:
        - {reason: FooChanged, message: foo is now "hello"}
    then:
      - expect: {requests: [], events: []}
      - edit:
          spec: {foo: goodbye}
        expect:
          status: {bar: goodbye, observedGeneration: 2}
          requests:
            - body: {foo: goodbye}
          events:
            - message: foo is now "goodbye"
