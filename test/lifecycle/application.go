package lifecycle

import (
	"fmt"

	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/kubelet"
)

func application(s *fixture) {
	const kind, name = "Application", "my-web-app"
	route := "/routes/" + s.Namespace + "/" + name
	remove := "DELETE " + route
	put := func(port int) string {
		return fmt.Sprintf(`PUT %s {"host":"shop.example.com","port":%d,"service":"%s.%s.svc"}`, route, port, name, s.Namespace)
	}

	s.SetPodState(kubelet.Hold)
	app := s.ApplyObjects(s.sample())
	s.Wait(kind, name, harness.NotReady(), harness.Condition("DeploymentReady", "False"), has(`metadata: {finalizers: null}`))
	s.Wait("Service", name, has(`spec: {type: ClusterIP, ports: [{port: 80}]}`))

	// Changes before the first rollout is over, one through the scale subresource.
	s.Patch(kind, name, `spec: {exposePublic: true, host: shop.example.com, environment: [{name: MODE, value: test}]}`)
	s.Patch(kind, name, `spec: {replicas: 1}`, "scale")
	s.Wait("Deployment", name, has(`spec: {replicas: 1, template: {spec: {containers: [
		{name: app-container, image: "nginx:1.21.6", env: [{name: MODE, value: test}]}]}}}`))
	s.service.WaitAccepted(s.Env, put(80))
	s.SetPodState(kubelet.Auto)
	up := s.Wait(kind, name, harness.Ready(), harness.Condition("Available", "True"), has(`status: {observedReplicas: 1}`))
	if selector := up.Text("status", "selector"); selector == "" || len(s.List("Pod", selector)) == 0 {
		s.T.Errorf("status.selector %q finds no Pod", selector)
	}

	expectRepaired(s.Env, "Deployment", name, `spec: {replicas: 0}`, `spec: {replicas: 1}`)
	expectRepaired(s.Env, "Service", name, `spec: {type: NodePort}`, `spec: {type: ClusterIP}`)
	expectRepaired(s.Env, "Ingress", name, `spec: {rules: [{host: other.example.com}]}`, `spec: {rules: [{host: shop.example.com}]}`)
	expectRecreated(s.Env, "Service", name)
	expectRecreated(s.Env, "Ingress", name)

	s.Patch(kind, name, `spec: {exposePublic: false}`)
	s.WaitGone("Ingress", name)
	s.service.WaitAccepted(s.Env, put(80), remove)

	s.whileStopped(func() { s.Patch(kind, name, `spec: {exposePublic: true, port: 8080, environment: null}`) })
	s.Wait("Service", name, has(`spec: {ports: [{port: 8080}]}`))
	s.Wait("Deployment", name, has(`spec: {template: {spec: {containers: [{env: null, ports: [{containerPort: 8080}]}]}}}`))
	s.service.WaitAccepted(s.Env, put(80), remove, put(8080))
	s.Wait(kind, name, harness.Ready())
	sent := len(s.service.Accepted())
	s.kindred.QuietAfterRestart()
	if again := s.service.Accepted()[sent:]; len(again) > 0 {
		s.T.Errorf("a restart sent %q", again)
	}

	// The Application stays until the gateway is back and has dropped its route.
	s.service.SetDown(true)
	s.Delete(kind, name)
	s.service.WaitRefused(s.Env, remove, 2)
	s.Expect(kind, name)
	s.service.SetDown(false)
	s.waitCleanedUp(app)
	s.service.WaitAccepted(s.Env, put(80), remove, put(8080), remove)
}
