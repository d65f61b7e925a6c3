package addon_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

func expectChecksums(t *testing.T, dir, list string, names ...string) {
	t.Helper()
	want := ""
	for _, name := range names {
		want += fmt.Sprintf("%x  %s\n", sha256.Sum256(readFile(t, filepath.Join(dir, name))), name)
	}
	if got := string(readFile(t, filepath.Join(dir, list))); got != want {
		t.Errorf("%s is\n%swant\n%s", list, got, want)
	}
}

func readBill(t *testing.T, path string) (bill object.Object) {
	t.Helper()
	harness.Must(t, json.Unmarshal(readFile(t, path), &bill))
	if bill.Text("bomFormat") != "CycloneDX" || bill.Text("specVersion") != "1.6" {
		t.Fatalf("%s is %s %s", path, bill.Text("bomFormat"), bill.Text("specVersion"))
	}
	return bill
}

func componentDigest(component object.Object) string {
	for _, hash := range component.Maps("hashes") {
		if hash.Text("alg") == "SHA-256" {
			return "sha256:" + hash.Text("content")
		}
	}
	return ""
}

func TestArchivesMatchTheirChecksums(t *testing.T) {
	t.Parallel()
	builtImage(t) // The tool is compiled once.
	// Any Go program will do, and this one is small.
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	harness.Must(t, err)
	program := filepath.Join(strings.TrimSpace(string(goroot)), "bin", "gofmt")
	dir, again := t.TempDir(), t.TempDir()
	for _, out := range []string{dir, again} {
		harness.Must(t, pack("archives", "-out", out, "-version", "v1.2.3", "-file", "../../README.md", "darwin-arm64="+program, "windows-amd64="+program))
	}
	const darwin, windows = "kindred-v1.2.3-darwin-arm64", "kindred-v1.2.3-windows-amd64"
	expectChecksums(t, dir, "checksums.txt", darwin+".tar.gz", darwin+".cdx.json", windows+".zip", windows+".cdx.json")
	if !bytes.Equal(readFile(t, filepath.Join(dir, "checksums.txt")), readFile(t, filepath.Join(again, "checksums.txt"))) {
		t.Error("the same input gave other bytes")
	}

	content := readFile(t, program)
	subject := readBill(t, filepath.Join(dir, darwin+".cdx.json")).Map("metadata", "component")
	if subject.Text("version") != "v1.2.3" || componentDigest(subject) != digestOf(content) {
		t.Errorf("the bill is about %v", subject)
	}
	untar(t, gunzip(t, readFile(t, filepath.Join(dir, darwin+".tar.gz"))), dir)
	for _, name := range []string{"kindred", "kubectl-kindred", "kubectl_complete-kindred"} {
		path := filepath.Join(dir, name)
		if _, err := exec.LookPath(path); err != nil || !bytes.Equal(readFile(t, path), content) {
			t.Errorf("the unpacked %s is not the program (error: %v)", name, err)
		}
	}
	archive, err := zip.OpenReader(filepath.Join(dir, windows+".zip"))
	harness.Must(t, err)
	defer archive.Close()
	var names []string
	for _, f := range archive.File {
		names = append(names, f.Name)
	}
	if !slices.Equal(names, []string{"kindred.exe", "kubectl-kindred.exe", "kubectl_complete-kindred.exe", "README.md"}) {
		t.Errorf("the zip holds %v", names)
	}
	if err := pack("image", "-out", dir, "linux-amd64=../../README.md"); err == nil || !strings.Contains(err.Error(), "CGO_ENABLED=0") {
		t.Errorf("an image of what cannot start in it gave %v", err)
	}
}

func TestImageHasChecksumsAndABillOfMaterials(t *testing.T) {
	t.Parallel()
	built, base := builtImage(t), "kindred-image-"+runtime.GOARCH
	expectChecksums(t, scratch, "kindred-image-checksums.txt", base+".tar", base+".cdx.json", "kindred-image/index.json")

	bill := readBill(t, filepath.Join(scratch, base+".cdx.json"))
	if got := componentDigest(bill.Map("metadata", "component")); got != built.digest {
		t.Errorf("the bill is about %s, and the image is %s", got, built.digest)
	}
	listed := map[string]object.Object{}
	for _, component := range bill.Maps("components") {
		listed[component.Text("name")] = component
	}
	const roots = "/etc/ssl/certs/ca-certificates.crt"
	for name, path := range map[string]string{"kindred": built.entrypoint(), roots: filepath.Join(built.root, roots)} {
		if componentDigest(listed[name]) != digestOf(readFile(t, path)) || listed[name].Text("version") == "" {
			t.Errorf("%s is listed as %v", name, listed[name])
		}
	}
	info, err := buildinfo.ReadFile(built.entrypoint())
	harness.Must(t, err)
	for _, module := range info.Deps {
		if got := listed[module.Path].Text("version"); got != module.Version {
			t.Errorf("%s is listed at %q, and linked at %s", module.Path, got, module.Version)
		}
	}
	for _, name := range []string{"stdlib", "k8s.io/client-go"} {
		if url := listed[name].Text("purl"); url != "pkg:golang/"+name+"@"+listed[name].Text("version") {
			t.Errorf("a scanner would look for %s as %q", name, url)
		}
	}
}

func TestKubectlRunsAndCompletesThePlugin(t *testing.T) {
	t.Parallel()
	e, dir := suite.Env(t), t.TempDir()
	for _, name := range []string{"kubectl-kindred", "kubectl_complete-kindred"} {
		harness.Must(t, os.Symlink(suite.Binary(t), filepath.Join(dir, name)))
	}
	for _, c := range []struct {
		args           []string
		code           int
		stdout, stderr string
	}{
		{args: []string{"kindred", "--help"}, stdout: "\n  kubectl kindred [command]\n"},
		{args: []string{"kindred", "tree", "--help"}, stdout: "Examples:\n  kubectl kindred tree "},
		{args: []string{"kindred", "init", "--help"}, stdout: "| kubectl kindred init "},
		{args: []string{"kindred", "render", "--nonsense"}, code: 2, stderr: "See 'kubectl kindred render --help'."},
		{args: []string{"kindred", "test"}, code: 2, stderr: "`kubectl kindred test .`"},
		{args: []string{"kindred", "completion", "bash"}, code: 2, stderr: "kubectl's own completion"},
		{args: []string{"kindred", "status"}, code: 1, stderr: "the state namespace " + e.Namespace + " has no rule"},
		{args: []string{"__complete", "kindred", "tr"}, stdout: "tree\tShow why"},
		{args: []string{"__complete", "kindred", "diff", "--summ"}, stdout: "--summary\t"},
		{args: []string{"__complete", "kindred", "diff", "--fail-on", ""}, stdout: "delete\n:4\n"},
	} {
		result := e.Exec(harness.Command{Binary: e.Plane.Binaries.Kubectl, Args: c.args, Env: []string{"PATH=" + dir}})
		if result.Code != c.code || !strings.Contains(result.Stdout, c.stdout) || !strings.Contains(result.Stderr, c.stderr) {
			t.Errorf("kubectl %q: want the code %d, %q and %q, got %s", c.args, c.code, c.stdout, c.stderr, result)
		}
		if strings.Contains(result.Stdout+result.Stderr, "kubectl kubectl") {
			t.Errorf("kubectl %q names kubectl twice: %s", c.args, result)
		}
	}
}

func TestImageCanHoldHelm(t *testing.T) {
	t.Parallel()
	builtImage(t) // The tool is compiled once.
	// Small static Go programs stand in for both, as packing the real ones takes long. `make test-image` runs the real ones.
	folders, err := exec.Command("go", "env", "GOROOT", "GOTOOLDIR").Output()
	harness.Must(t, err)
	goroot, tools, _ := strings.Cut(strings.TrimSpace(string(folders)), "\n")
	program, helm := filepath.Join(goroot, "bin", "gofmt"), filepath.Join(tools, "asm")
	dir, platform := t.TempDir(), "linux-"+runtime.GOARCH
	harness.Must(t, pack("image", "-out", dir, "-helm-version", "v4.0.0", "-helm", platform+"="+helm, platform+"="+program))

	base := "kindred-helm-image-" + runtime.GOARCH
	expectChecksums(t, dir, "kindred-helm-image-checksums.txt", base+".tar", base+".cdx.json", "kindred-helm-image/index.json")
	built := unpack(t, filepath.Join(dir, "kindred-helm-image"), filepath.Join(dir, "root"))
	packed := readFile(t, filepath.Join(built.root, "usr/local/bin/helm"))
	if !bytes.Equal(packed, readFile(t, helm)) {
		t.Error("the image's helm is not the one that was given")
	}
	listed := map[string]object.Object{}
	for _, component := range readBill(t, filepath.Join(dir, base+".cdx.json")).Maps("components") {
		if listed[component.Text("name")] != nil {
			t.Errorf("%s is listed twice", component.Text("name"))
		}
		listed[component.Text("name")] = component
	}
	if componentDigest(listed["helm"]) != digestOf(packed) || listed["helm"].Text("version") != "v4.0.0" {
		t.Errorf("helm is listed as %v", listed["helm"])
	}
	for given, want := range map[string]string{platform: "there is no helm for linux-s390x", "linux-s390x": "is not a static helm for linux-s390x"} {
		err := pack("image", "-out", dir, "-helm-version", "v4.0.0", "-helm", given+"="+helm, "linux-s390x="+program)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with a helm for %s, the error is %v", given, err)
		}
	}
}
