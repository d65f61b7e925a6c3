apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata:
  name: thing
spec:
  watch: {apiVersion: example.com/v1, kind: Thing}
  params: {register: false, secret: false}
  endpoints:
    registry: {url: "https://registry.invalid"}
  steps:
    - id: config
      apply:
        apiVersion: v1
        kind: ConfigMap
        data:
          word: ${self.spec.word}
    - id: token
      when: ${params.secret}
      createOnly: true
      apply:
        apiVersion: v1
        kind: Secret
        stringData:
          token: ${randomString(20)}
    - id: entry
      when: ${params.register}
      http:
        endpoint: registry
        method: POST
        path: /things
        result:
          id: ${response.body.id}
          version: ${response.headers.ETag}
        undo:
          method: DELETE
          path: /things/${result.id}
  status:
    entry: ${entry.?id}
    version: ${entry.?version}
    letters: ${self.spec.?word.orValue('').split('')}
