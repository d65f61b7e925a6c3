// Package crash kills kindred after each of its writes in turn.
package crash

import (
	"errors"

	"yamtam.io/kindred/test/harness"
)

func (r *run) expectPods(want int) {
	r.T.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.pods) != want {
		r.T.Errorf("%d Pods have run, want exactly %d", len(r.pods), want)
	}
}

func cat(r *run) {
	r.Apply(`{apiVersion: example.cats.io/v1alpha1, kind: Cat, metadata: {name: tom}, spec: {totalLives: 3, duration: 0s}}`)
	r.start("cat")
	r.await("Cat", "tom", harness.Has(`status: {phase: Completed, currentLife: 3}`))
	r.checkpoint("Cat", "Pod")
	r.expectPods(3)
}

func backupPolicy(r *run) {
	const name = "postgres-nightly-backup"
	r.ApplyFile("examples/backup-policy/setup.yaml", "examples/backup-policy/sample.yaml")
	// Due once in four years, so that the real CronJob controller starts no backup.
	r.Patch("BackupPolicy", name, `spec: {schedule: "0 2 29 2 *"}`)
	r.start("backup-policy")
	r.await("BackupPolicy", name, harness.Condition("Ready", "True"))
	r.checkpoint("BackupPolicy", "CronJob")
	r.Delete("BackupPolicy", name)
	r.awaitNone("BackupPolicy", "CronJob", "Job")
	r.expectPods(1)
}

func application(r *run) {
	kinds := []string{"Application", "Deployment", "Service", "Ingress"}
	r.Apply(`{apiVersion: example.com/v1, kind: Application, metadata: {name: web}, spec: {image: "web:1", replicas: 0, port: 80, exposePublic: true}}`)
	r.start("application", "--set=application.gatewayURL="+r.routes.URL)
	r.await("Application", "web", harness.Condition("Ready", "True"))
	r.checkpoint(kinds...)
	r.Patch("Application", "web", `spec: {port: 81}`)
	r.await("Application", "web", harness.Condition("Ready", "True"))
	r.checkpoint(kinds...)
	if len(r.routes.Stored()) != 1 {
		r.T.Errorf("the routes are %q, want one", r.routes.Stored())
	}
	r.Delete("Application", "web")
	r.awaitNone(kinds...)
	if len(r.routes.Stored()) != 0 {
		r.T.Errorf("the routes %q are left", r.routes.Stored())
	}
}

func secretSync(r *run) {
	first, second := r.NewNamespace(), r.NewNamespace()
	r.places = append(r.places, first, second)
	for _, target := range r.places[1:] {
		r.Patch("Namespace", target.Namespace, "metadata: {labels: {from: "+r.Namespace+"}}")
	}
	r.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: token, annotations: {secret-sync.example.com/namespaces: from=` + r.Namespace + `}}, data: {token: b2xk}}`)
	r.start("secret-sync", "--set=secret-sync.sourceNamespace="+r.Namespace)
	copied := func(token string, want ...bool) {
		r.until("the copies", func() error {
			if (first.Find("Secret", "token").Text("data", "token") == token) != want[0] || (second.Find("Secret", "token") != nil) != want[1] {
				return errors.New("they are not as they should be")
			}
			return nil
		})
		r.checkpoint("Secret")
	}
	copied("b2xk", true, true)
	r.Patch("Secret", "token", `data: {token: bmV3}`)
	r.Patch("Namespace", second.Namespace, "metadata: {labels: {from: null}}")
	copied("bmV3", true, false)
	r.Delete("Secret", "token")
	r.awaitNone("Secret")
}

func migration(r *run) {
	r.Apply(`{apiVersion: deploy.example.com/v1, kind: MigratedApp, metadata: {name: shop}, spec: {image: "shop:1", migrate: [migrate], replicas: 1}}`)
	r.start("migrate-then-deploy")
	r.await("MigratedApp", "shop", harness.Has(`status: {phase: Running, deployedImage: "shop:1"}`))
	r.awaitNone("Job")
	r.checkpoint("MigratedApp", "Deployment")
	r.expectPods(1)
}
