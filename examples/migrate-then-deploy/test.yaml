apiVersion: kindred.yamtam.io/v1
kind: RuleTest
rules: ../../rules/migrate-then-deploy.yaml
crds: [crd.yaml]
tests:
  - name: each image is migrated once, and only then deployed
    parent: sample.yaml
    edit:
      spec: {image: "shop:1"}
    expect:
      children:
        Job/shop-migrate-3ffmhfyufn: {}
      status: {phase: Migrating}
    then:
      - ready: [Job/shop-migrate-3ffmhfyufn]
        expect:
          children: {Deployment/shop: {}}
          status: {phase: Deploying, deployedImage: "shop:1", migratedImages: ["shop:1"]}
      # The Job is gone, and does not come back.
      - ready: [Deployment/shop]
        expect:
          children: {Deployment/shop: {}}
          status: {phase: Running}
      - edit:
          spec: {image: "shop:2"}
        expect:
          children:
            Deployment/shop: {}
            Job/shop-migrate-na2u37hq2c: {}
          status: {phase: Migrating, deployedImage: "shop:1"}
      - patch:
          Job/shop-migrate-na2u37hq2c:
            status:
              conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded}]
        expect:
          steps: {migration: failed, deployment: waiting}
          status: {phase: Failed, deployedImage: "shop:1"}
