apiVersion: kindred.yamtam.io/v1
kind: RuleTest
rules: ../../rules/yamtam-agent.yaml
crds: [crd.yaml]
tests:
  - name: an agent is Running once it has rolled out
    parent: sample.yaml
    expect:
      children:
        Deployment/my-agent:
          spec:
            replicas: 2
            template:
              spec:
                containers:
                  - env:
                      - {name: YAMTAM_TIER, value: fast}
                      - {name: YAMTAM_SKILLS, value: "search,summarize"}
                    resources:
                      requests: {cpu: 100m}
      status: {phase: Pending, ready: false}
    then:
      - ready: [Deployment/my-agent]
        expect:
          status: {phase: Running, ready: true}
      # Another tier is another rollout.
      - edit:
          spec: {tier: power}
        expect:
          children:
            Deployment/my-agent:
              spec:
                template:
                  spec:
                    containers:
                      - resources:
                          requests: {cpu: 500m}
          status: {phase: Pending, observedGeneration: 2}
---
apiVersion: kindred.yamtam.io/v1
kind: RuleTest
rules: ../../rules/yamtam-agent.yaml
crds: [legacy/crd.yaml]
tests:
  - name: an agent with no spec fails, under the older CRD
    parent: sample.yaml
    edit: {spec: null}
    expect:
      state: failed
      children: {}
      status:
        phase: Failed
        message: "The agent has no spec: set spec.tier and spec.skills"
        conditions: null
