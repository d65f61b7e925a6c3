package helm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/action/process"
	"yamtam.io/kindred/internal/schema"
)

const (
	defaultTimeout = 30 * time.Second
	// maxName is Helm's limit for the name of a release.
	maxName    = 53
	maxMessage = 1024
)

// running is shared by all rules, as each helm takes a core and tens of MiB.
var running = make(process.Pool, min(runtime.GOMAXPROCS(0), 4))

// Release is what a chart is rendered for.
type Release struct {
	Name, Namespace string
	Values          map[string]any
	// Capabilities is nil for those that hold with no cluster.
	Capabilities *schema.Capabilities
	SkipsHooks   bool
	// Timeout is zero for the default.
	Timeout time.Duration
}

// check keeps anything but a plain name out of Helm's arguments.
func (r Release) check(quotable func(string) string) error {
	if len(r.Name) > maxName || len(validation.IsDNS1123Subdomain(r.Name)) > 0 {
		return fmt.Errorf("%q cannot name a Helm release, which takes at most %d lower-case letters, digits, dashes and dots; give the step another `name`", quotable(r.Name), maxName)
	}
	if len(validation.IsDNS1123Label(r.Namespace)) > 0 {
		return fmt.Errorf("%q is not a namespace's name", quotable(r.Namespace))
	}
	return nil
}

// unprintable matches what JSON leaves as it is and YAML does not.
var unprintable = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// encodeValues returns JSON that means the same when it is read as YAML.
func encodeValues(values map[string]any) ([]byte, error) {
	if values == nil {
		return []byte("{}"), nil
	}
	data, err := json.Marshal(values)
	return unprintable.ReplaceAllFunc(data, func(char []byte) []byte { return fmt.Appendf(nil, `\u%04x`, []rune(string(char))[0]) }), err
}

// template runs `helm template` once, in a folder of its own that is also its home.
func template(ctx context.Context, archive []byte, release Release) ([]byte, error) {
	program, err := exec.LookPath("helm")
	if err != nil {
		return nil, errors.New("the program `helm` is not on the PATH: install Helm 3 or 4, or use the image of kindred that holds it")
	}
	values, err := encodeValues(release.Values)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "kindred-helm-")
	if err != nil {
		return nil, fmt.Errorf("helm needs a temporary folder; mount one, or set TMPDIR: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.WriteFile(filepath.Join(dir, "chart.tgz"), archive, 0o600); err != nil {
		return nil, err
	}
	capabilities := release.Capabilities
	if capabilities == nil {
		capabilities = new(schema.Catalog).Capabilities()
	}
	args := []string{program, "template", "--include-crds", "--values=-", "--namespace=" + release.Namespace, "--kube-version=" + capabilities.Version}
	for _, api := range capabilities.APIs {
		args = append(args, "--api-versions="+api)
	}
	output, err := running.Run(ctx, process.Command{
		Args: append(args, "--", release.Name, "./chart.tgz"), Dir: dir, Input: values, Timeout: cmp.Or(release.Timeout, defaultTimeout),
		Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "TZ=UTC"},
	})
	if failed, ok := errors.AsType[*process.Error](err); ok {
		return nil, action.Quote("helm template failed", cmp.Or(message(string(failed.Stderr)), err.Error()))
	}
	return output, err
}

// message returns Helm's error on one line, without its warnings and its advice on flags.
func message(stderr string) string {
	if _, after, found := strings.Cut("\n"+stderr, "\nError: "); found {
		stderr = after
	}
	stderr, _, _ = strings.Cut(stderr, "Use --debug flag")
	text := strings.Join(strings.Fields(stderr), " ")
	return strings.ToValidUTF8(text[:min(len(text), maxMessage)], "")
}

// checked holds the digests of the charts that have passed Check, as a rule is loaded many times.
var checked sync.Map

// Check has Helm look for the faults that no values can cure.
func (c *Chart) Check(ctx context.Context) error {
	key := c.Digest() + os.Getenv("PATH")
	if _, ok := checked.Load(key); ok {
		return nil
	}
	// Helm parses all templates, and then runs the deepest first. This one stops it before any asks for a value.
	const parsed = "kindred: all templates parse"
	probe := &Chart{Files: maps.Clone(c.Files)}
	maps.DeleteFunc(probe.Files, func(name string, _ []byte) bool { return path.Base(name) == schemaFile })
	probe.Files["templates/"+strings.Repeat("z/", maxDepth)+"stop.yaml"] = []byte(`{{ fail "` + parsed + `" }}`)
	_, err := template(ctx, probe.Archive(), Release{Name: "check", Namespace: "default"})
	// Only the cluster can say whether its version will do.
	if err != nil && !strings.Contains(err.Error(), parsed) && !strings.Contains(err.Error(), "requires kubeVersion") {
		return err
	}
	checked.Store(key, true)
	return nil
}
