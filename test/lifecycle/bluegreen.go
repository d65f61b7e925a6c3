package lifecycle

import (
	"fmt"
	"time"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/kubelet"
)

func blueGreen(s *fixture) {
	const kind, name, revisionLabel = "BlueGreen", "storefront", "deploy.example.com/revision"
	// rollOut changes the template, and returns the Deployment that it gets.
	rollOut := func(tag string) (deployment object.Object) {
		s.T.Helper()
		s.Patch(kind, name, fmt.Sprintf(`spec: {template: {spec: {containers: [
			{name: web, image: %q, ports: [{name: http, containerPort: 8080}]}]}}}`, tag))
		s.Eventually("a Deployment of "+tag, func() error {
			for _, deployment = range s.List("Deployment", "") {
				if image(tag)(deployment) == nil {
					return nil
				}
			}
			return fmt.Errorf("there are only %q", s.Names("Deployment", ""))
		})
		return deployment
	}
	selects := func(deployment object.Object) harness.Check {
		return has(`spec: {selector: {%s: %q}}`, revisionLabel, deployment.Text("spec", "selector", "matchLabels", revisionLabel))
	}

	sample := s.sample()
	sample.Set(int64(1), "spec", "replicas")
	sample.Set("1h", "spec", "scaleDownDelay")
	parent := s.ApplyObjects(sample)
	revision := s.Wait(kind, name, harness.Ready()).Text("status", "active", "revision")
	blue := s.Get("Deployment", name+"-"+revision)
	s.Expect("Service", name, selects(blue))
	expectRecreated(s.Env, "Service", name, selects(blue))
	expectRepaired(s.Env, "Service", name, `spec: {selector: {`+revisionLabel+`: other}}`,
		fmt.Sprintf(`spec: {selector: {%s: %q}}`, revisionLabel, revision))

	// While a new template does not come up, the old one serves and is repaired.
	s.SetPodStateFunc(func(pod object.Object) kubelet.PodState {
		if pod.Text("metadata", "labels", revisionLabel) != revision {
			return kubelet.Unready
		}
		return kubelet.Auto
	})
	rollOut("web:broken")
	s.Wait(kind, name, harness.NotReady("RollingOut"))
	expectRecreated(s.Env, "Deployment", blue.Name(), has(`status: {readyReplicas: 1}`))

	// A second edit in mid-rollout drops the revision that never served.
	green := rollOut("web:green")
	s.WaitNames("Deployment", "", blue.Name(), green.Name())
	s.Expect("Service", name, selects(blue))
	s.whileStopped(func() {
		s.Patch(kind, name, `spec: {scaleDownDelay: 2s}`)
		s.SetPodState(kubelet.Auto)
	})
	s.Wait("Service", name, selects(green))
	s.Wait("Deployment", blue.Name(), has(`spec: {replicas: 0}`))
	due := s.Get(kind, name).Maps("status", "previous")[0].Text("scaleDownAt")
	if at, err := time.Parse(time.RFC3339, due); err != nil || time.Now().Before(at) {
		s.T.Errorf("the old revision was scaled down before %q (error: %v)", due, err)
	}

	// Only the latest old Deployment stays, and it runs until its delay is over.
	s.Patch(kind, name, `spec: {scaleDownDelay: 1h}`)
	teal := rollOut("web:teal")
	s.Wait("Service", name, selects(teal))
	s.WaitNames("Deployment", "", green.Name(), teal.Name())
	s.Wait(kind, name, harness.Ready())
	s.kindred.QuietAfterRestart()
	s.Expect("Deployment", green.Name(), has(`spec: {replicas: 1}`))

	// So going back needs no new Pod.
	s.SetPodState(kubelet.Hold)
	rollOut("web:green")
	s.Wait("Service", name, selects(green))

	s.deleteParent(parent)
}
