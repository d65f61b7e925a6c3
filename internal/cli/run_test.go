package cli_test

import (
	"path/filepath"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/cli"
)

func TestRunAndReleaseRefuseWrongCalls(t *testing.T) {
	t.Parallel()
	for call, want := range map[string]string{
		"run --shard 3/3":   "I from 0 to N-1",
		"run --shard 1":     "--shard is I/N",
		"run --shard -1/2":  "--shard is I/N",
		"run --shard 0/0":   "--shard is I/N",
		"run --shard 0/257": "N from 1 to 256",
		"run --workers 0":   "at least 1",

		"run --reload-delay -1s":                   "cannot be negative",
		"run --leader-elect-lease-duration 1500ms": "whole number of seconds",
		"run --leader-elect-resource-name A_b":     "DNS label",

		"status a b":     "the name of one rule",
		"status -o yaml": "text or json",

		"release":     "the name of one rule",
		"release a b": "the name of one rule",
		"release a,b": "the name of one rule",
	} {
		var out, errOut strings.Builder
		code := cli.Execute(t.Context(), strings.Fields(call), cli.Streams{Out: &out, Err: &errOut}, builtin.Actions())
		if code != 2 || out.Len() > 0 || !strings.Contains(errOut.String(), want) {
			t.Errorf("%s: exit %d, want 2 and %q\n%s%s", call, code, want, &out, &errOut)
		}
	}
}

func TestADryRunNamesTheFlagsThatItIgnores(t *testing.T) {
	t.Parallel()
	missing := filepath.Join(t.TempDir(), "kubeconfig")
	for _, flag := range []string{"--keep-last-good", "--max-deletions=0", "--suspend", "--shard=1/2", "--strict"} {
		name, _, _ := strings.Cut(flag, "=")
		callKindred(t, "", "run", "--dry-run", "--cluster-rules", "--kubeconfig", missing, flag).wants(1, "", "warning: --dry-run").wants(1, "", name)
	}
}
