apiVersion: yamtam.io/v1alpha1
kind: YamtamAgent
metadata:
  name: my-agent
spec:
  tier: fast
  skills: [search, summarize]
  replicas: 2
