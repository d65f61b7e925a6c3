apiVersion: kindred.yamtam.io/v1
kind: RuleTest
rules: ../../rules/blue-green.yaml
crds: [crd.yaml]
tests:
  - name: the Service moves when the new revision is ready, and the old one scales down later
    parent: sample.yaml
    edit:
      spec:
        template:
          spec:
            containers: [{name: web, image: "shop:blue"}]
    then:
      - ready: [Deployment/storefront-6tzdunvigp]
        expect:
          state: ready
      - edit:
          spec:
            template:
              spec:
                containers: [{name: web, image: "shop:green"}]
        expect:
          children:
            Deployment/storefront-6tzdunvigp: {}
            Deployment/storefront-jc5z6jbg72: {}
            Service/storefront:
              spec:
                selector: {deploy.example.com/revision: 6tzdunvigp}
      # One pass records the new revision, and the next moves the Service.
      - ready: [Deployment/storefront-jc5z6jbg72]
        expect:
          status:
            active: {revision: jc5z6jbg72}
      - expect:
          children:
            Deployment/storefront-6tzdunvigp:
              spec: {replicas: 2}
            Deployment/storefront-jc5z6jbg72: {}
            Service/storefront:
              spec:
                selector: {deploy.example.com/revision: jc5z6jbg72}
      - expect:
          wakeAt: "2030-01-01T00:00:30Z"
      - after: 30s
        expect:
          children:
            Deployment/storefront-6tzdunvigp:
              spec: {replicas: 0}
            Deployment/storefront-jc5z6jbg72:
              spec: {replicas: 2}
            Service/storefront: {}
          wakeAt: null
