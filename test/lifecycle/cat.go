package lifecycle

import (
	"fmt"
	"maps"
	"time"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/kubelet"
)

func cat(s *fixture) {
	const kind, name = "Cat", "felix"
	pod := func(life int) string { return fmt.Sprintf("%s-life-%d", name, life) }
	holdFrom := func(life int) {
		s.SetPodStateFunc(func(o object.Object) kubelet.PodState {
			if o.Name() >= pod(life) {
				return kubelet.Ready
			}
			return kubelet.Succeed
		})
	}

	holdFrom(1)
	felix := s.ApplyObjects(s.sample())
	s.Wait(kind, name, harness.NotReady(), has(`status: {phase: Running, currentLife: 1, lastCatPodName: %s}`, pod(1)))

	// A new message is for the lives to come.
	s.Patch(kind, name, `spec: {message: "'; $(id) \"$HOME\""}`)
	s.Wait(kind, name, has(`status: {observedGeneration: 2}`))
	first := s.Expect("Pod", pod(1), has(`spec: {containers: [{args: ["hello, world!"]}]}`))
	holdFrom(2)
	second := s.Wait("Pod", pod(2), has(`spec: {containers: [{command: [printf, '%%s\n'], args: ["'; $$(id) \"$$HOME\""]}]}`))
	if gap := s.created(second).Sub(s.created(first)); gap < 2*time.Second {
		s.T.Errorf("the second life began %s after the first, want 2s or more", gap)
	}
	s.Wait(kind, name, has(`status: {currentLife: 2}`))

	// A past life stays until someone deletes it, and is not lived again.
	s.Expect("Pod", pod(1), has(`status: {phase: Succeeded}`))
	s.Delete("Pod", pod(1))
	s.whileStopped(func() {
		s.SetPodState(kubelet.Auto)
		s.Wait("Pod", pod(2), has(`status: {phase: Succeeded}`))
	})
	done := s.Wait(kind, name, harness.Ready(), has(`status: {phase: Completed, currentLife: 3, lastCatPodName: %s}`, pod(3)))
	if done.Text("status", "lastCatPodFinishedTime") == "" {
		s.T.Error("status.lastCatPodFinishedTime is not set")
	}
	s.kindred.QuietAfterRestart()
	s.WaitNames("Pod", "", pod(2), pod(3))

	// A failure ends the cat, whatever lives it has left.
	s.SetPodState(kubelet.Ready)
	s.Patch(kind, name, `spec: {totalLives: 9, duration: 0s}`)
	s.Wait(kind, name, has(`status: {phase: Running, currentLife: 4}`))
	s.SetPodState(kubelet.Fail)
	s.Wait(kind, name, harness.NotReady("Error"), has(`status: {phase: Error, currentLife: 4}`))
	s.Delete("Pod", pod(4))
	s.kindred.Settle()
	s.Expect(kind, name, has(`status: {phase: Error, currentLife: 4}`))

	s.deleteParent(felix)
	want := map[string]int{pod(1): 1, pod(2): 1, pod(3): 1, pod(4): 1}
	if got := s.creations("pods"); !maps.Equal(got, want) {
		s.T.Errorf("kindred made the Pods %v, want %v", got, want)
	}
}

func (s *fixture) created(o object.Object) time.Time {
	s.T.Helper()
	at, err := time.Parse(time.RFC3339, o.Text("metadata", "creationTimestamp"))
	if err != nil {
		s.T.Fatal(err)
	}
	return at
}
