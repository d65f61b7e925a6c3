# yaml-language-server: $schema=../docs/rule.schema.json
# Runs each YamtamAgent as a Deployment.
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata:
  name: yamtam-agent
spec:
  watch:
    apiVersion: yamtam.io/v1alpha1
    resource: yamtamagents
  params:
    image: registry.k8s.io/pause:3.10 # only idles: set your agent's image
    fast:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {memory: 256Mi}
    power:
      requests: {cpu: 500m, memory: 512Mi}
      limits: {memory: 1Gi}
  steps:
    - id: labels
      value:
        app.kubernetes.io/name: yamtam-agent
        # A name may be longer than a label allows.
        app.kubernetes.io/instance: ${dnsName(self.metadata.name)}

    - id: deployment
      apply:
        apiVersion: apps/v1
        kind: Deployment
        spec:
          replicas: ${self.spec.?replicas.orValue(1)}
          selector:
            matchLabels: ${labels}
          template:
            metadata:
              labels: ${labels}
            spec:
              securityContext:
                runAsNonRoot: true
                runAsUser: 65532
                seccompProfile:
                  type: RuntimeDefault
              containers:
                - name: agent
                  image: ${params.image}
                  env:
                    - name: YAMTAM_TIER
                      value: ${self.spec.tier}
                    - name: YAMTAM_SKILLS
                      # The kubelet expands $(NAME) here, and reads $$ as a plain $.
                      value: ${self.spec.skills.join(',').replace('$', '$$')}
                  resources: >-
                    ${self.spec.tier == 'power' ? params.power : params.fast}
                  securityContext:
                    allowPrivilegeEscalation: false
                    capabilities:
                      drop: [ALL]

  status:
    phase: >-
      ${outcome.failed ? 'Failed' : outcome.ready ? 'Running' : 'Pending'}
    ready: ${outcome.ready}
    message: >-
      ${!has(self.spec) ? 'The agent has no spec: set spec.tier and spec.skills'
      : outcome.ready ? 'All replicas are running'
      : outcome.message}
    observedGeneration: ${self.metadata.generation}
  conditions:
    - type: Ready
