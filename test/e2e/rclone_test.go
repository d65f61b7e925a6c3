package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/kubelet"
)

// TestBackupScripts runs the containers' commands as the cluster holds them,
// with real rclone and a remote that is a local folder.
func TestBackupScripts(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the backup script needs GNU's or BusyBox's date")
	}
	t.Parallel()
	rclone := harness.Tool(t, "rclone")
	const name = "postgres-nightly-backup"
	e := suite.Env(t)
	source, remote := t.TempDir(), t.TempDir()
	copies := filepath.Join(remote, e.Namespace, name)

	e.SetPodState(kubelet.Hold)
	e.Start(harness.Operator{Rules: []string{"rules/backup-policy.yaml"}, Flags: []string{"--set=backup-policy.remote=backup:" + remote}})
	e.ApplyFile("examples/backup-policy/setup.yaml", "examples/backup-policy/sample.yaml")
	backup := e.Wait("CronJob", name).Map("spec", "jobTemplate")
	e.Delete("BackupPolicy", name)
	cleanup := e.Wait("Job", name+"-cleanup")
	run := func(job object.Object, source string) error {
		container := job.Maps("spec", "template", "spec", "containers")[0]
		command := container.Strings("command")
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		for _, variable := range container.Maps("env") {
			cmd.Env = append(cmd.Env, variable.Text("name")+"="+variable.Text("value"))
		}
		cmd.Env = append(cmd.Env, "SOURCE="+source, "HOME="+t.TempDir(), "RCLONE_CONFIG_BACKUP_TYPE=local", "RCLONE_RETRIES=1",
			harness.PathWith(filepath.Dir(rclone)))
		output, err := cmd.CombinedOutput()
		t.Logf("%s: %s", container.Text("name"), output)
		return err
	}

	// A policy that never made a copy can be cleaned up.
	harness.Must(t, run(cleanup, ""))

	// The sample keeps 14 days. The files' own times say nothing of a copy's age.
	daysAgo := func(days int) string { return time.Now().UTC().AddDate(0, 0, -days).Format("20060102T150405Z") }
	expired, unfinished, recent := daysAgo(15), daysAgo(20), daysAgo(13)
	writeOld(t, source, "base/a table", "lost+found/junk")
	harness.Must(t, os.Mkdir(filepath.Join(source, "empty"), 0o700))
	harness.Must(t, os.Symlink("base/a table", filepath.Join(source, "link")))
	writeOld(t, copies, expired+"/data", expired+".complete", unfinished+"/data", recent+"/data", recent+".complete", "notes/1999")
	neighbour := filepath.Join(remote, e.Namespace, name+"-2")
	writeOld(t, neighbour, expired+"/data")

	before := entries(t, copies)
	if run(backup, filepath.Join(source, "absent")) == nil {
		t.Error("a backup of nothing has succeeded")
	}
	if after := entries(t, copies); !slices.Equal(after, before) {
		t.Errorf("a failed backup left %q of %q", after, before)
	}

	harness.Must(t, run(backup, source))
	got := entries(t, copies)
	if len(got) != 5 || !slices.Equal(got, []string{recent, recent + ".complete", got[2], got[2] + ".complete", "notes"}) {
		t.Fatalf("the remote holds %q, want the copy %s, a new one and the notes", got, recent)
	}
	fresh := filepath.Join(copies, got[2])
	if got := strings.Join(entries(t, fresh), " "); got != "base empty link" {
		t.Errorf("the copy holds %s, want base empty link", got)
	}
	if data, err := os.ReadFile(filepath.Join(fresh, "link")); string(data) != "base/a table" {
		t.Errorf("the copied link leads to %q (error: %v)", data, err)
	}

	harness.Must(t, run(cleanup, ""))
	if _, err := os.Stat(copies); !os.IsNotExist(err) {
		t.Errorf("the cleanup left %q", entries(t, copies))
	}
	if got := entries(t, filepath.Join(neighbour, expired)); len(got) != 1 {
		t.Errorf("another policy's copy now holds %q", got)
	}
}

// writeOld makes files that hold their own names and were last changed a year ago.
func writeOld(t *testing.T, dir string, names ...string) {
	t.Helper()
	then := time.Now().AddDate(-1, 0, 0)
	for _, name := range names {
		path := filepath.Join(dir, name)
		harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		harness.Must(t, os.WriteFile(path, []byte(name), 0o600))
		harness.Must(t, os.Chtimes(path, then, then))
	}
}

func entries(t *testing.T, dir string) (names []string) {
	t.Helper()
	found, err := os.ReadDir(dir)
	harness.Must(t, err)
	for _, entry := range found {
		names = append(names, entry.Name())
	}
	return names
}
