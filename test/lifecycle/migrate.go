package lifecycle

import (
	"fmt"
	"maps"
	"slices"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/kubelet"
)

func migrateThenDeploy(s *fixture) {
	const kind, name = "MigratedApp", "shop"
	migrations := func(podState kubelet.PodState) {
		s.SetPodStateFunc(func(pod object.Object) kubelet.PodState {
			if pod.Text("spec", "restartPolicy") == "Never" {
				return podState
			}
			return kubelet.Auto
		})
	}
	onlyJob := func(checks ...harness.Check) object.Object {
		s.T.Helper()
		var jobs []string
		s.Eventually("one Job", func() error {
			jobs = s.Names("Job", "")
			if len(jobs) != 1 {
				return fmt.Errorf("there are %q", jobs)
			}
			return nil
		})
		return s.Wait("Job", jobs[0], checks...)
	}
	deployed := func(tag string) {
		s.T.Helper()
		s.Wait(kind, name, harness.Ready(), has(`status: {phase: Running, deployedImage: %q}`, tag))
		s.WaitNames("Job", "")
	}

	migrations(kubelet.Ready)
	sample := s.sample()
	sample.Set("shop:1", "spec", "image")
	sample.Set(int64(1), "spec", "replicas")
	app := s.ApplyObjects(sample)
	s.Wait(kind, name, harness.NotReady(), has(`status: {phase: Migrating}`))
	onlyJob(image("shop:1"))
	s.WaitNames("Deployment", "")
	migrations(kubelet.Succeed)
	deployed("shop:1")

	expectRepaired(s.Env, "Deployment", name, `spec: {replicas: 0}`, `spec: {replicas: 1}`)
	expectRecreated(s.Env, "Deployment", name, has(`status: {readyReplicas: 1}`))

	// A failed migration stays, and so does the old Deployment, until it is retried.
	migrations(kubelet.Fail)
	s.Patch(kind, name, `spec: {image: "shop:2", replicas: 2}`)
	s.Wait(kind, name, harness.NotReady(), has(`status: {phase: Failed}`))
	failed := onlyJob(image("shop:2"))
	migrations(kubelet.Ready)
	expectRecreated(s.Env, "Job", failed.Name(), has(`status: {ready: 1}`))

	// A running migration is finished before the next begins.
	s.whileStopped(func() { s.Patch(kind, name, `spec: {image: "shop:3"}`) })
	s.Wait(kind, name, has(`status: {phase: Migrating, observedGeneration: 3}`))
	onlyJob(image("shop:2"))
	s.Expect("Deployment", name, image("shop:1"), has(`spec: {replicas: 1}`))
	migrations(kubelet.Succeed)
	deployed("shop:3")

	s.Patch(kind, name, `spec: {image: "shop:2", replicas: 1}`)
	deployed("shop:2")
	s.Expect(kind, name, has(`status: {migratedImages: ["shop:1", "shop:2", "shop:3"]}`))
	s.kindred.QuietAfterRestart()

	s.deleteParent(app)
	if made := s.creations("jobs"); !slices.Equal(slices.Sorted(maps.Values(made)), []int{1, 1, 2}) {
		s.T.Errorf("kindred made the Jobs %v, want one for each image and one retry", made)
	}
}
