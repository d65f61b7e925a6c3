apiVersion: kindred.yamtam.io/v1
kind: RuleTest
rules: ../../rules/cat.yaml
crds: [crd.yaml]
tests:
  - name: one life follows another, no sooner than the duration
    parent: sample.yaml
    edit:
      spec: {totalLives: 2}
    expect:
      children:
        Pod/felix-life-1:
          spec:
            containers:
              - args: ["hello, world!"]
      status: {phase: Running, currentLife: 1}
    then:
      - after: 1s
        ready: [Pod/felix-life-1]
        expect:
          steps: {nextPod: skipped}
          wakeAt: "2030-01-01T00:00:02Z"
      - after: 1s
        expect:
          children: {Pod/felix-life-1: {}, Pod/felix-life-2: {}}
          status: {currentLife: 2, lastCatPodName: felix-life-2}
      - ready: [Pod/felix-life-2]
        expect:
          status: {phase: Completed, message: No lives left}
      # A life is never lived again.
      - after: 1h
        remove: [Pod/felix-life-1, Pod/felix-life-2]
        expect:
          children: {}
          status: {phase: Completed, currentLife: 2}

  - name: a Pod that fails ends the cat
    parent: sample.yaml
    then:
      - after: 1m
        patch:
          Pod/felix-life-1:
            status: {phase: Failed}
        expect:
          children: {Pod/felix-life-1: {}}
          status: {phase: Error}

  - name: a cat with no lives is done at once
    parent: sample.yaml
    edit:
      spec: {totalLives: 0}
    expect:
      children: {}
      status: {phase: Completed, currentLife: 0}
