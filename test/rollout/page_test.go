package rollout

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/kubelet"
)

// TestThePagesCommandsDoAsItSays runs docs/rollouts.md from top to bottom, with a shorter timeout.
func TestThePagesCommandsDoAsItSays(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	data, err := os.ReadFile(e.Path("docs/rollouts.md"))
	harness.Must(t, err)
	page := strings.NewReplacer("timeout: 5m", "timeout: 4s", "5m0s", "4s", "default/", e.Namespace+"/", "default namespace", e.Namespace+" namespace").Replace(string(data))
	blocks := func(label string) (text string) {
		for _, match := range regexp.MustCompile("(?ms)^```"+label+"\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
			text += match[1]
		}
		return text
	}

	dir := filepath.Dir(e.File("site.yaml", blocks("yaml")))
	path := e.ShellPath()
	shell := func(line string) harness.Command {
		return harness.Command{Binary: "/bin/sh", Args: []string{"-c", line}, Dir: dir, Env: []string{path}}
	}
	e.SetPodStateFunc(func(pod object.Object) kubelet.PodState {
		if pod.Maps("spec", "containers")[0].Text("image") == "nginx:1.72" {
			return kubelet.Hold
		}
		return kubelet.Auto
	})
	for name, env := range map[string]string{"blog": "live", "shop": "live", "trial": "staging"} {
		e.Apply(fmt.Sprintf(`{apiVersion: web.example.com/v1, kind: Site, metadata: {name: %s, labels: {env: %s}}, spec: {}}`, name, env))
	}

	for _, step := range strings.Split("\n"+blocks("console"), "\n$ ")[1:] {
		line, want, _ := strings.Cut(step, "\n")
		if run, isBackground := strings.CutSuffix(line, " &"); isBackground {
			e.Launch(shell("exec " + run + " --reload-delay=200ms --metrics-bind-address=0 --health-probe-bind-address=0"))
			continue
		}
		// Only commands that change nothing print something, so those can be run until the cluster has caught up.
		e.Eventually(line, func() error {
			result := e.Exec(shell("exec 2>&1; " + line))
			if result.Code != 0 || strings.TrimSpace(result.Stdout) != strings.TrimSpace(want) {
				return fmt.Errorf("want:\n%s\ngot %s", want, result)
			}
			return nil
		})
	}
}
