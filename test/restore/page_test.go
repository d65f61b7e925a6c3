package restore

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"yamtam.io/kindred/test/harness"
)

// followThePage runs every command of docs/backup.md, from top to bottom.
func (m move) followThePage() {
	const site = "shop"
	t := m.to.T
	rules := []string{"application", "migrate-then-deploy", "tenant"}
	shell := m.newShell()
	m.run(shell, "mkdir rules crds")
	for _, rule := range rules {
		m.run(shell, fmt.Sprintf("cp %[1]q/rules/%[2]s.yaml rules/; cp %[1]q/examples/%[2]s/crd.yaml crds/%[2]s.yaml", m.to.Path("."), rule))
	}
	m.run(shell, "kindred manifests --rules rules/ --crd crds/ --image kindred:test | kubectl --context old apply -f -")
	source := &addOn{move: m, cluster: m.from}
	target := &addOn{move: m, cluster: m.to}
	source.follow()
	createNamespace(m.from, site)
	saved := createParents(m.from.In(site), rules...)
	waitReady(m.from, saved)
	m.from.In(site).WaitNames("Job", "")
	source.process.Settle()
	calls := m.calls(site)

	page, err := os.ReadFile(m.to.Path("docs/backup.md"))
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?ms)^```sh\n(.*?)^```$").FindAllStringSubmatch(string(page), -1)
	if len(blocks) == 0 || 2*len(blocks) != strings.Count(string(page), "```") {
		t.Fatal("the page has blocks that are not run")
	}
	var output string
	for _, block := range blocks[1:] {
		// The first block sets the variables of the others.
		output = m.run(shell, blocks[0][1]+block[1])
		source.follow()
		target.follow()
	}
	if source.process != nil || !target.wasSuspended || target.suspended {
		t.Fatal("want the old kindred stopped, and the new one suspended and then let go")
	}

	savedChildren := listChildren(m.from)
	for _, parent := range saved {
		for _, child := range belongingTo(parent, savedChildren) {
			if !strings.Contains(output, child.ID().Encode()) {
				t.Errorf("the last commands do not list %s:\n%s", child.ID(), output)
			}
			waitOwned(m.to, child, current(m.to, parent))
			target.process.WaitLog("adopted", child.ID().String())
		}
	}
	waitReady(m.to, saved)
	target.process.Settle()
	writes := target.process.Requests().Writes()
	if wrong := append(deletionsIn(writes), writes.To("jobs")...); len(wrong) > 0 {
		t.Errorf("kindred deleted something, or migrated again:%s", wrong)
	}
	if now := m.calls(site); len(calls) == 0 || !slices.Equal(now, calls) {
		t.Errorf("the outside service had %q before the move, and has %q", calls, now)
	}
	if password(m.to, site) != password(m.from, site) {
		t.Error("the password has changed")
	}
	m.to.In(site).Delete("Application", "my-web-app")
	m.expectUndone(site)
}

// newShell returns a shell in an empty folder, whose kubectl has the contexts old and new.
func (m move) newShell() harness.Command {
	t := m.to.T
	dir := t.TempDir()
	merged := clientapi.NewConfig()
	for name, e := range map[string]*harness.Env{"old": m.from, "new": m.to} {
		config, err := clientcmd.LoadFromFile(e.Plane.Kubeconfig)
		if err != nil {
			t.Fatal(err)
		}
		context := config.Contexts[config.CurrentContext]
		merged.Clusters[name] = config.Clusters[context.Cluster]
		merged.AuthInfos[name] = config.AuthInfos[context.AuthInfo]
		merged.Contexts[name] = &clientapi.Context{Cluster: name, AuthInfo: name}
	}
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := clientcmd.WriteToFile(*merged, kubeconfig); err != nil {
		t.Fatal(err)
	}
	return harness.Command{Binary: "/bin/sh", Dir: dir, Env: []string{"KUBECONFIG=" + kubeconfig, m.to.ShellPath()}}
}

func (m move) run(shell harness.Command, script string) string {
	m.to.T.Helper()
	shell.Args = []string{"-ec", script}
	result := m.to.Exec(shell)
	if result.Code != 0 {
		m.to.T.Fatalf("%s\n%s", script, result)
	}
	return result.Stdout
}

// addOn stands in for the pod of kindred's Deployment, as no container runs here.
type addOn struct {
	move
	cluster *harness.Env
	process *harness.Kindred

	suspended, wasSuspended bool
}

// follow starts, stops or restarts the process as the Deployment now says.
func (a *addOn) follow() {
	deployment := a.cluster.In(stateNamespace).Find("Deployment", "kindred")
	replicas, _ := deployment.Int("spec", "replicas")
	suspend := replicas > 0 && slices.Contains(deployment.Maps("spec", "template", "spec", "containers")[0].Strings("args"), "--suspend")
	if a.process != nil && (replicas == 0 || suspend != a.suspended) {
		a.process.Stop()
		a.process = nil
	}
	a.suspended = suspend
	a.wasSuspended = a.wasSuspended || suspend
	if a.process == nil && replicas > 0 {
		var flags []string
		if suspend {
			flags = append(flags, "--suspend")
		}
		a.process = a.start(a.cluster, flags...)
	}
}
