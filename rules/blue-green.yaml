# yaml-language-server: $schema=../docs/rule.schema.json
# Brings a new Pod template up beside the old, moves the Service when it is
# ready, and scales the old one down after a delay. Each template is a revision
# with a Deployment of its own; the status remembers those that still matter.
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata:
  name: blue-green
spec:
  watch:
    apiVersion: deploy.example.com/v1
    resource: bluegreens
  steps:
    - id: wanted
      value:
        revision: ${hash(self.spec.template)}
        template: ${self.spec.template}

    - id: active
      value: ${self.?status.?active.orValue(wanted)}

    # The newest of these stays, scaled down. The others go when their delay is over.
    - id: previous
      value: >-
        ${self.?status.?previous.orValue([]).transformList(i, r,
        i == 0 || !has(r.scaleDownAt) || timestamp(r.scaleDownAt) > now, r)}

    # A revision that is replaced before it became active drops out of this list.
    - id: deployments
      forEach: ${[wanted] + ([active] + previous).filter(r, r.revision != wanted.revision)}
      apply:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ${dnsName(self.metadata.name, 52)}-${item.revision}
        spec:
          replicas: >-
            ${has(item.scaleDownAt) && timestamp(item.scaleDownAt) <= now ? 0 : self.spec.replicas}
          selector:
            matchLabels:
              deploy.example.com/blue-green: ${dnsName(self.metadata.name)}
              deploy.example.com/revision: ${item.revision}
          template: >-
            ${merge(item.template, {'metadata': {'labels': {
            'deploy.example.com/blue-green': dnsName(self.metadata.name),
            'deploy.example.com/revision': item.revision}}})}

    # Follows the status, so it selects only revisions that are remembered.
    - id: service
      apply:
        apiVersion: v1
        kind: Service
        metadata:
          # A Service's name must be a DNS label that starts with a letter.
          name: >-
            ${dnsName((self.metadata.name.matches('^[a-z]') ? '' : 'app-') + self.metadata.name)}
        spec:
          selector:
            deploy.example.com/blue-green: ${dnsName(self.metadata.name)}
            deploy.example.com/revision: ${active.revision}
          ports:
            - port: ${self.spec.port}
              targetPort: http # by name, so that each revision may use its own number

    # The delay starts only once the Service has really moved.
    - id: retiring
      waitFor: ${service.spec.selector['deploy.example.com/revision'] == active.revision}
      value: >-
        ${previous.map(r, has(r.scaleDownAt) ? r
        : merge(r, {'scaleDownAt': string(now + duration(self.spec.scaleDownDelay))}))}

    - id: wantedReady
      value: ${steps.deployments.items[0].ready}

    # One value, so that the two status fields change together or not at all.
    - id: next
      value: >-
        ${wantedReady && wanted.revision != active.revision
        ? {'active': wanted, 'previous': [active] + retiring.filter(r, r.revision != wanted.revision)}
        : {'active': active, 'previous': retiring}}

  wakeAt: >-
    ${previous.filter(r, has(r.scaleDownAt)).map(r, timestamp(r.scaleDownAt))
    .filter(t, t > now).sort()[?0]}
  status:
    active: ${next.active}
    previous: ${next.previous}
    observedGeneration: ${self.metadata.generation}
  conditions:
    - type: Ready
      status: ${wantedReady && wanted.revision == active.revision && steps.service.ready}
      reason: >-
        ${outcome.failed ? 'Failed' : wantedReady && wanted.revision == active.revision ? 'Serving' : 'RollingOut'}
      message: ${outcome.message}
