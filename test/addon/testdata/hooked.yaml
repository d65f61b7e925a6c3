apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hooks.addon.example.com
spec:
  group: addon.example.com
  scope: Namespaced
  names: {kind: Hook, plural: hooks}
  versions:
    - name: v1
      served: true
      storage: true
      schema: &schema
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - {name: v1beta1, served: true, storage: false, schema: *schema}
---
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata:
  name: hooked
spec:
  watch: {apiVersion: addon.example.com/v1, kind: Hook}
  steps: [{id: one, value: 1}]
  admission:
    defaults:
      spec: {size: 1}
    checks:
      - {check: "${self.spec.size < 10}", message: too large}
  conversions:
    - from: v1
      to: v1beta1
      set:
        spec: {length: "${self.spec.size}"}
      remove: [spec.size]
    - from: v1beta1
      to: v1
      set:
        spec: {size: "${self.spec.length}"}
      remove: [spec.length]
