# yaml-language-server: $schema=../docs/rule.schema.json
# Gives each replica of an annotated StatefulSet a Service of its own. The rule
# has no status section, so the StatefulSet is never written to.
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata:
  name: service-per-pod
spec:
  watch:
    apiVersion: apps/v1
    resource: statefulsets
    when: ${'service-per-pod.example.com/port' in self.metadata.?annotations.orValue({})}
  steps:
    - id: port
      value: ${int(self.metadata.annotations['service-per-pod.example.com/port'])}

    - id: podNames
      value: >-
        ${lists.range(self.spec.?replicas.orValue(1))
        .map(i, self.metadata.name + '-' + string(self.spec.?ordinals.?start.orValue(0) + i))}

    - id: services
      forEach: ${podNames}
      as: podName
      apply:
        apiVersion: v1
        kind: Service
        metadata:
          # A Service's name must be a DNS label that starts with a letter.
          name: >-
            ${dnsName(podName.matches('^[a-z]') ? podName : 'pod-' + podName)}
        spec:
          selector:
            statefulset.kubernetes.io/pod-name: ${podName}
          ports:
            - port: ${port}
              targetPort: ${port}
