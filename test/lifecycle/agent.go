package lifecycle

import (
	"fmt"
	"slices"

	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/kubelet"
)

func yamtamAgent(s *fixture) {
	const kind, name = "YamtamAgent", "my-agent"
	running := has(`status: {phase: Running, ready: true}`)
	runs := func(tier, skills, cpu string) harness.Check {
		return has(`spec: {template: {spec: {containers: [{
			env: [{name: YAMTAM_TIER, value: %s}, {name: YAMTAM_SKILLS, value: %q}],
			resources: {requests: {cpu: %s}}}]}}}`, tier, skills, cpu)
	}

	s.SetPodState(kubelet.Hold)
	agent := s.ApplyObjects(s.sample())
	s.Wait(kind, name, has(`status: {phase: Pending, ready: false}`), harness.NotReady())
	s.Wait("Deployment", name, has(`spec: {replicas: 2}`), runs("fast", "search,summarize", "100m"))

	// A change before the first rollout is over.
	s.Patch(kind, name, `spec: {tier: power, replicas: 1}`)
	s.Wait("Deployment", name, has(`spec: {replicas: 1}`), runs("power", "search,summarize", "500m"))
	s.SetPodState(kubelet.Auto)
	s.Wait(kind, name, running, harness.Ready())

	expectRepaired(s.Env, "Deployment", name, `spec: {replicas: 0}`, `spec: {replicas: 1}`)
	expectRecreated(s.Env, "Deployment", name, has(`status: {readyReplicas: 1}`))
	s.deletePods()
	s.Wait(kind, name, running, harness.Ready())

	s.whileStopped(func() { s.Patch(kind, name, `spec: {skills: [translate]}`) })
	s.Wait("Deployment", name, runs("power", "translate", "500m"))
	s.Wait(kind, name, running, harness.Ready(), has(`status: {observedGeneration: 3}`))
	if writes := s.kindred.Requests().Writes().To("yamtamagents"); len(writes) > 0 {
		s.T.Errorf("the agent was written to other than through its status:%s", writes)
	}
	s.kindred.QuietAfterRestart()

	s.deleteParent(agent)
}

// deletePods deletes every Pod, and waits for one new one that runs.
func (s *fixture) deletePods() {
	s.T.Helper()
	lost := s.Names("Pod", "")
	s.Kubectl("delete", "pods", "--all", "--wait=false")
	s.Eventually("a new Pod", func() error {
		pods := s.List("Pod", "")
		if len(pods) != 1 || slices.Contains(lost, pods[0].Name()) {
			return fmt.Errorf("there are %q, after the loss of %q", s.Names("Pod", ""), lost)
		}
		return has(`status: {phase: Running}`)(pods[0])
	})
}
