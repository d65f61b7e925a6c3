package manual

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
)

func TestTheTutorialsCommandsDoAsItSays(t *testing.T) {
	t.Parallel()
	follow(t, "docs/tutorial.md", "websites.tutorial.example.com")
}

func TestTheReadmesRuleRuns(t *testing.T) {
	t.Parallel()
	kindred(t, blocks(t, "README.md", "yaml")[0], "validate")
	follow(t, "README.md", "greetings.hello.example.com")
}

// follow goes through a page from top to bottom, in an empty folder. In output, `...` is any lines. Its `kindred run` installs the resource.
func follow(t *testing.T, page, resource string) {
	t.Helper()
	e, dir := suite.Env(t), t.TempDir()
	path := e.ShellPath()
	parts := regexp.MustCompile("(?ms)as `(\\w+\\.yaml)`:\n\n```yaml\n(.*?)^```$|^```console(\n.*?)^```$").FindAllStringSubmatch(harness.ReadFile(t, root+page), -1)
	if want := len(blocks(t, page, "yaml")) + len(blocks(t, page, "console")); len(parts) != want {
		t.Fatalf("only %d of the page's %d blocks are understood", len(parts), want)
	}
	for _, part := range parts {
		if part[1] != "" {
			if err := os.WriteFile(filepath.Join(dir, part[1]), []byte(part[2]), 0o600); err != nil {
				t.Fatal(err)
			}
			continue
		}
		for _, step := range strings.Split(part[3], "\n$ ")[1:] {
			line, want, _ := strings.Cut(step, "\n")
			command := harness.Command{Binary: "/bin/sh", Args: []string{"-c", "exec " + line}, Dir: dir, Env: []string{path}}
			if strings.HasPrefix(line, "kindred run") {
				command.Args[1] += " --metrics-bind-address=0 --health-probe-bind-address=0"
				e.Launch(command)
				e.Eventually("the CRD is served", func() error {
					if result := e.Exec(harness.Command{Binary: e.Plane.Binaries.Kubectl, Args: []string{"get", resource}}); result.Code != 0 {
						return errors.New(result.Stderr)
					}
					return nil
				})
				continue
			}
			result := e.Exec(command)
			pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(want)+"\n"), `\.\.\.`+"\n", "(.*\n)*")
			shown := want == "" || regexp.MustCompile("^"+pattern+"$").MatchString(strings.TrimSpace(strings.ReplaceAll(result.Stdout, e.Namespace, "default"))+"\n")
			if !shown || result.Code != strings.Count(line, "# exits 1") {
				t.Fatalf("%s\nwant:\n%s\ngot: %s", line, want, result)
			}
		}
	}
}
