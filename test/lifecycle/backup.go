package lifecycle

import (
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/kubelet"
)

func backupPolicy(s *fixture) {
	const kind, name, claim = "BackupPolicy", "postgres-nightly-backup", "pg-data-pvc"
	const cleanup = name + "-cleanup"
	// Due once in four years, so that the real CronJob controller starts no backup.
	const schedule = "0 2 29 2 *"

	sample := s.sample()
	sample.Set(schedule, "spec", "schedule")
	policy := s.ApplyObjects(sample)
	s.Wait(kind, name, harness.NotReady(claim), has(`status: {phase: Pending}`))
	s.WaitNames("CronJob", "")
	s.ApplyFile("examples/backup-policy/setup.yaml")
	s.Wait(kind, name, harness.Ready(), has(`metadata: {finalizers: [ops.io/cleanup-backups]}`))

	expectRepaired(s.Env, "CronJob", name, `spec: {suspend: true}`, `spec: {suspend: false, schedule: "`+schedule+`"}`)
	expectRecreated(s.Env, "CronJob", name)

	// A change, and a restart, while a backup runs.
	s.SetPodState(kubelet.Ready)
	s.Kubectl("create", "job", "first", "--from=cronjob/"+name)
	s.Wait(kind, name, has(`status: {phase: Running, lastBackupTime: null}`))
	s.whileStopped(func() { s.Patch(kind, name, `spec: {retentionDays: 3}`) })
	s.Wait("CronJob", name, has(`spec: {jobTemplate: {spec: {template: {spec: {containers: [{env: [
		{name: SOURCE}, {value: "backup:backups/%s/%s"}, {value: "3"}]}]}}}}}`, s.Namespace, name))
	s.SetPodState(kubelet.Auto)
	s.Wait(kind, name, has(`status: {phase: Completed}`))
	backedUp := has(`status: {lastBackupTime: %q}`, s.Get("Job", "first").Text("status", "completionTime"))
	s.Wait(kind, name, harness.Ready(), backedUp)
	s.kindred.QuietAfterRestart()

	// Without the claim backups pause, and the time of the last outlives its Job.
	s.Delete("PersistentVolumeClaim", claim)
	s.Wait("CronJob", name, has(`spec: {suspend: true}`))
	s.WaitGone("Job", "first")
	s.WaitGone("PersistentVolumeClaim", claim)
	s.Wait(kind, name, harness.NotReady(claim), has(`status: {phase: Pending}`), backedUp)
	s.ApplyFile("examples/backup-policy/setup.yaml")
	s.Wait("CronJob", name, has(`spec: {suspend: false}`))

	// A backup that no CronJob owns outlasts it, and holds up the cleanup.
	s.SetPodState(kubelet.Ready)
	s.Kubectl("create", "job", "late", "--from=cronjob/"+name)
	s.Patch("Job", "late", `metadata: {ownerReferences: null}`)
	s.Wait(kind, name, has(`status: {phase: Running}`))
	s.Delete(kind, name)
	s.WaitGone("CronJob", name)
	s.Wait(kind, name, harness.NotReady("cleanup"))
	s.WaitNames("Job", "", "late")
	s.Delete("Job", "late")

	// The policy stays for as long as its cleanup has not succeeded.
	s.Wait("Job", cleanup, has(`status: {ready: 1}`))
	s.whileStopped(func() {
		// The quick way to fail a Job: its retries would take half a minute.
		s.Patch("Job", cleanup, `spec: {activeDeadlineSeconds: 1}`)
		s.Wait("Job", cleanup, harness.Condition("Failed", "True"))
	})
	s.Wait(kind, name, harness.NotReady("cleanup", "deadline"))
	expectRecreated(s.Env, "Job", cleanup, has(`status: {ready: 1}`))
	s.Expect(kind, name)
	s.SetPodState(kubelet.Auto)
	s.WaitGone(kind, name)
	if left := s.Find("Job", cleanup); left != nil && left.Get("metadata", "deletionTimestamp") == nil {
		s.T.Error("the cleanup Job has outlived its policy")
	}
	s.waitCleanedUp(policy)
}
