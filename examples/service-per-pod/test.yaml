apiVersion: kindred.yamtam.io/v1
kind: RuleTest
rules: ../../rules/service-per-pod.yaml
tests:
  - name: there is a Service for each replica, down to none
    parent: sample.yaml
    expect:
      children:
        Service/web-0:
          spec:
            selector: {statefulset.kubernetes.io/pod-name: web-0}
            ports: [{port: 8080}]
        Service/web-1: {}
        Service/web-2: {}
      status: null
    then:
      - edit:
          spec: {replicas: 1}
        expect:
          children: {Service/web-0: {}}
      - edit:
          spec: {replicas: 0}
        expect:
          children: {}

  - name: a port that is no number removes nothing
    parent: sample.yaml
    then:
      - edit:
          metadata:
            annotations: {service-per-pod.example.com/port: http}
        expect:
          steps: {port: failed, services: waiting}
          children: {Service/web-0: {}, Service/web-1: {}, Service/web-2: {}}
