apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: shop}
spec:
  watch: {apiVersion: chain.example.com/v1, kind: Shop}
  steps:
    - id: sites
      forEach: ${self.spec.sites}
      apply: {apiVersion: chain.example.com/v1, kind: Site, metadata: {name: "${item}"}, spec: {title: "${self.metadata.name}"}}
    - id: index
      apply: {apiVersion: v1, kind: ConfigMap, data: {sites: "${string(size(self.spec.sites))}"}}
---
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: site}
spec:
  watch: {apiVersion: chain.example.com/v1, kind: Site}
  steps:
    - id: page
      apply: {apiVersion: v1, kind: ConfigMap, data: {title: "${self.spec.title}"}}
  status:
    page: ${page.metadata.name}
---
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: bystander}
spec:
  watch: {apiVersion: v1, kind: ConfigMap, when: "${self.metadata.name == 'other'}"}
  steps:
    - {id: copy, apply: {apiVersion: v1, kind: Secret}}
