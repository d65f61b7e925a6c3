apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  name: fleet
spec:
  schema:
    apiVersion: v1alpha1
    kind: Fleet
    scope: Cluster
    spec:
      regions: '[]string | default=["north", "south"]'
      tiers: '[]string | default=["web"]'
      enabled: boolean | default=true
    status:
      teams: ${size(teams)}
      conditions:
        - |-
          ${runtime.newCondition({
            type: 'Serving',
            status: runtime.condition(schema, 'ResourcesReady').status == 'True' && size(workers) > 0 ? 'True' : 'False',
            reason: 'Counted',
            message: string(size(workers)) + ' workers'
          })}
  resources:
    - id: params
      externalRef:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: fleet-settings
          namespace: platform

    - id: teams
      externalRef:
        apiVersion: v1
        kind: Namespace
        metadata:
          selector:
            matchLabels:
              fleet: ${schema.metadata.name}

    - id: home
      template:
        apiVersion: v1
        kind: Namespace
        metadata:
          name: fleet-${schema.metadata.name}

    - id: workers
      includeWhen:
        - ${schema.spec.enabled}
      forEach:
        - region: ${schema.spec.regions}
        - tier: ${schema.spec.tiers}
      readyWhen:
        - ${each.status.phase == 'Running'}
      template:
        apiVersion: v1
        kind: Pod
        metadata:
          name: ${region + '-' + tier}
          namespace: ${home.metadata.name}
        spec:
          containers:
            - name: worker
              image: ${params.data.image}

    - id: index
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: index
          namespace: ${home.metadata.name}
        data:
          workers: ${workers.map(w, w.metadata.name).join(",")}
