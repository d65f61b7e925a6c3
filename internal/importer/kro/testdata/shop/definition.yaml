# A shop, with a cache if it asks for one.
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  name: shop.kro.run
spec:
  schema:
    apiVersion: v1
    group: import.example.com
    kind: Shop
    shortNames: [shp]
    types:
      Cache:
        enabled: boolean | default=true
        megabytes: integer | default=64
    spec:
      image: string | required=true # what to run
      cache: Cache | default={}
    status:
      address: ${database.data.address}
      cache: ${cache.metadata.name}
    additionalPrinterColumns:
      - name: Address
        type: string
        jsonPath: .status.address
      - name: Age
        type: date
        jsonPath: .metadata.creationTimestamp
  resources:
    # It comes first here, and needs what follows.
    - id: web
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ${schema.metadata.name}
        spec:
          selector:
            matchLabels: &pods
              shop: ${schema.metadata.name}
          template:
            metadata:
              labels: *pods
            spec:
              containers:
                - name: web
                  image: ${schema.spec.image}
                  args:
                    - |
                      cd ${"${HOME}"}
                      serve --database ${database.data.address}

    - id: database
      readyWhen:
        - ${database.data.phase == "up"} # someone else reports this
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ${schema.metadata.name}-database
        data:
          schema: schema.sql

    - id: cache
      includeWhen:
        - ${schema.spec.cache.enabled}
        - ${schema.spec.cache.megabytes > 0 || schema.spec.image == "debug"}
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ${schema.metadata.name}-cache
        data:
          size: ${string(schema.spec.cache.megabytes)}Mi
          source: ${database.metadata.name}

    - id: warmer
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ${schema.metadata.name}-warmer
        data:
          cache: ${cache.metadata.name}
