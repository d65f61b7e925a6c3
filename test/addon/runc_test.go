//go:build runc

package addon_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

// runtimeCapabilities are some of those that a runtime grants unless a Pod drops them.
var runtimeCapabilities = []string{"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_KILL", "CAP_NET_BIND_SERVICE", "CAP_SETGID", "CAP_SETUID"}

// These two are `make test-image`, which first builds the images into dist.
func TestImageWorksUnderRunc(t *testing.T) {
	e := suite.Env(t)
	in := install(e, "--rules", "rules/crd-resource.yaml", "--crd", "examples/crd-resource/crd.yaml")
	in.underRunc("dist/kindred-image", func() {
		parent := e.ApplyFile("examples/crd-resource/sample.yaml")
		e.Wait("ConfigMap", parent.Name(), harness.Has(fmt.Sprintf("data: {foo: %q}", parent.Text("spec", "foo"))))
		if len(in.requests().Writes().To("configmaps")) == 0 {
			t.Error("the mounted token did not write the child")
		}
	})
}

func TestImageWithHelmWorksUnderRunc(t *testing.T) {
	e, dir := suite.Env(t), t.TempDir()
	create := helmCommand(t, "create", filepath.Join(dir, "web"))
	t.Setenv("PATH", filepath.Dir(create.Binary)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	rule := filepath.Join(dir, "rule.yaml")
	for _, command := range []harness.Command{create, {Args: []string{"import", "web"}, Dir: dir}} {
		if result := e.Exec(command); result.Code != 0 {
			t.Fatal(result)
		}
	}
	e.Apply(e.Kindred("crd", "--rules", rule).Stdout)
	in := install(e, "--rules", rule)
	in.LetOwnNewKinds("kindred")
	in.underRunc("dist/kindred-helm-image", func() {
		e.ApplyFile(filepath.Join(dir, "sample.yaml"))
		e.Wait("Web", "example", harness.Condition("Ready", "True"))
		e.Expect("Deployment", "example-web")
	})
}

// underRunc starts the installation's Pod from an image, and calls work once it is ready.
func (in *installation) underRunc(layout string, work func()) {
	t := in.T
	if os.Geteuid() != 0 {
		t.Fatal("starting a container needs root")
	}
	runc, err := exec.LookPath("runc")
	if err != nil {
		t.Fatalf("install runc, which Debian and Ubuntu have as a package: %v", err)
	}
	// The plane does not run the controller that gives each namespace this.
	in.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt}, data: {ca.crt: %q}}", in.Plane.CA))
	// The Pod is the Deployment's template with what admission adds, such as the volume of the token.
	var pod object.Object
	in.Eventually("the Deployment's Pod", func() error {
		pods := in.List("Pod", "")
		if len(pods) == 0 {
			return errors.New("there is none")
		}
		pod = pods[0]
		return nil
	})

	bundle, probes := t.TempDir(), in.FreeAddress()
	built := unpack(t, in.Path(layout), filepath.Join(bundle, "rootfs"))
	// The container shares this machine's network to reach the plane, so it must listen only on loopback.
	config, err := json.Marshal(in.runtimeConfig(pod, built, "--metrics-bind-address=0", "--health-probe-bind-address="+probes))
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(filepath.Join(bundle, "config.json"), config, 0o600))

	stateDir, id, pidFile := t.TempDir(), in.Namespace+"-"+pod.Name(), filepath.Join(bundle, "pid")
	// A container outlives a runc that is killed. After a clean stop there is nothing to delete.
	t.Cleanup(func() { _ = exec.Command(runc, "--root", stateDir, "delete", "--force", id).Run() })
	k := in.Launch(harness.Command{Binary: runc, Args: []string{"--root", stateDir, "run", "--bundle", bundle, "--pid-file", pidFile, id}})

	readiness := pod.Maps("spec", "containers")[0].Text("readinessProbe", "httpGet", "path")
	in.Eventually("the readiness probe", func() error {
		response, err := http.Get("http://" + probes + readiness)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	})
	work()
	expectConfined(t, "/proc/"+string(readFile(t, pidFile)), built)
	k.Stop()
	in.expectNoRefusal()
}

// expectConfined asks the kernel about a running process.
func expectConfined(t testing.TB, process string, built *unpacked) {
	t.Helper()
	status := map[string]string{}
	for line := range strings.Lines(string(readFile(t, process+"/status"))) {
		name, value, _ := strings.Cut(line, ":")
		status[name] = strings.Join(strings.Fields(value), " ")
	}
	uid, gid, _ := strings.Cut(built.config.Text("User"), ":")
	// The kernel gives the real, effective, saved and file system's IDs.
	fourTimes := func(id string) string { return strings.Join(slices.Repeat([]string{id}, 4), " ") }
	const none = "0000000000000000"
	for name, want := range map[string]string{
		"Name": "kindred", "Uid": fourTimes(uid), "Gid": fourTimes(gid), "NoNewPrivs": "1",
		"CapInh": none, "CapPrm": none, "CapEff": none, "CapBnd": none, "CapAmb": none,
	} {
		if status[name] != want {
			t.Errorf("the process has %s %q, want %q", name, status[name], want)
		}
	}
	if status["Uid"] == fourTimes("0") {
		t.Error("the process is root")
	}
	if err := os.WriteFile(process+"/root/written", nil, 0o600); !errors.Is(err, syscall.EROFS) {
		t.Errorf("writing to the container's root gave %v, want a read-only file system", err)
	}
}

// runtimeConfig returns the OCI configuration for a Pod's container, but for its network, seccomp profile and resources.
func (in *installation) runtimeConfig(pod object.Object, built *unpacked, flags ...string) object.Object {
	t := in.T
	t.Helper()
	container := pod.Maps("spec", "containers")[0]
	args := built.config.Strings("Entrypoint")
	if command := container.Strings("command"); len(command) > 0 {
		args = command
	}
	for _, arg := range container.Strings("args") {
		args = append(args, strings.ReplaceAll(arg, "$$", "$"))
	}

	server, err := url.Parse(in.Plane.URL)
	harness.Must(t, err)
	host, port, err := net.SplitHostPort(server.Host)
	harness.Must(t, err)
	env := append(built.config.Strings("Env"), "KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port)
	for _, variable := range container.Maps("env") {
		value := variable.Text("value")
		if from := variable.Map("valueFrom"); from != nil {
			value = podField(t, pod, from)
		}
		env = append(env, variable.Text("name")+"="+value)
	}

	mounts := []object.Object{
		{"destination": "/proc", "type": "proc", "source": "proc"},
		{"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": []string{"nosuid", "mode=755"}},
	}
	for _, mount := range container.Maps("volumeMounts") {
		volumes := pod.Maps("spec", "volumes")
		volume := volumes[slices.IndexFunc(volumes, func(v object.Object) bool { return v.Text("name") == mount.Text("name") })]
		options := []string{"bind"}
		if mount.Get("readOnly") == true {
			options = append(options, "ro")
		}
		mounts = append(mounts, object.Object{"destination": mount.Text("mountPath"), "type": "bind", "source": in.layOut(pod, volume), "options": options})
	}

	dropped := container.Strings("securityContext", "capabilities", "drop")
	capabilities := slices.DeleteFunc(slices.Clone(runtimeCapabilities), func(name string) bool {
		return slices.Contains(dropped, "ALL") || slices.Contains(dropped, strings.TrimPrefix(name, "CAP_"))
	})
	for _, name := range container.Strings("securityContext", "capabilities", "add") {
		capabilities = append(capabilities, "CAP_"+name)
	}
	id := func(field, ofImage string) int64 {
		if id, isSet := container.Int("securityContext", field); isSet {
			return id
		}
		if id, isSet := pod.Int("spec", "securityContext", field); isSet {
			return id
		}
		id, err := strconv.ParseInt(ofImage, 10, 64)
		harness.Must(t, err)
		return id
	}
	uid, gid, _ := strings.Cut(built.config.Text("User"), ":")

	return object.Object{
		"ociVersion": "1.0.2",
		"hostname":   pod.Name(),
		"root":       object.Object{"path": built.root, "readonly": container.Get("securityContext", "readOnlyRootFilesystem") == true},
		"mounts":     mounts,
		"process": object.Object{
			"args": append(args, flags...), "env": env, "cwd": cmp.Or(container.Text("workingDir"), "/"),
			"user":            object.Object{"uid": id("runAsUser", uid), "gid": id("runAsGroup", gid)},
			"capabilities":    object.Object{"bounding": capabilities, "permitted": capabilities, "effective": capabilities},
			"noNewPrivileges": container.Get("securityContext", "allowPrivilegeEscalation") == false,
		},
		"linux": object.Object{"namespaces": []object.Object{{"type": "mount"}, {"type": "pid"}, {"type": "ipc"}, {"type": "uts"}}},
	}
}

// layOut writes a volume's files into a new folder, and returns it.
func (in *installation) layOut(pod, volume object.Object) string {
	t := in.T
	t.Helper()
	dir := t.TempDir()
	if volume.Map("emptyDir") != nil {
		harness.Must(t, os.Chmod(dir, 0o777))
		return dir
	}
	sources := volume.Maps("projected", "sources")
	if len(sources) == 0 {
		sources = []object.Object{volume}
	}
	files := map[string]string{}
	for _, source := range sources {
		switch {
		case source.Map("serviceAccountToken") != nil:
			files[source.Text("serviceAccountToken", "path")] = in.account.Token
		case source.Map("downwardAPI") != nil:
			for _, item := range source.Maps("downwardAPI", "items") {
				files[item.Text("path")] = podField(t, pod, item)
			}
		case source.Map("configMap") != nil:
			configMap := in.Get("ConfigMap", source.Text("configMap", "name"))
			items := source.Maps("configMap", "items")
			for _, item := range items {
				binary, err := base64.StdEncoding.DecodeString(configMap.Text("binaryData", item.Text("key")))
				harness.Must(t, err)
				files[item.Text("path")] = configMap.Text("data", item.Text("key")) + string(binary)
			}
			if len(items) == 0 {
				for key := range configMap.Map("data") {
					files[key] = configMap.Text("data", key)
				}
			}
		default:
			t.Fatalf("this test cannot lay out the volume %v", source)
		}
	}
	harness.Must(t, os.Chmod(dir, 0o755))
	for name, content := range files {
		harness.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		harness.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

// podField returns what a fieldRef selects.
func podField(t testing.TB, pod, selector object.Object) string {
	t.Helper()
	value := pod.Text(strings.Split(selector.Text("fieldRef", "fieldPath"), ".")...)
	if value == "" {
		t.Fatalf("this test cannot resolve %v", selector)
	}
	return value
}
