package addon_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
)

// pack runs the tool behind `make image` and `make dist`.
func pack(args ...string) error {
	if output, err := exec.Command("go", append([]string{"-C", "../image", "run", "."}, args...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// unpacked is an image as a container runtime would prepare it.
type unpacked struct {
	root   string
	digest string
	config object.Object
}

var image struct {
	sync.Mutex
	*unpacked
}

// builtImage builds the image once, and unpacks it.
func builtImage(t testing.TB) *unpacked {
	t.Helper()
	image.Lock()
	defer image.Unlock()
	if image.unpacked == nil {
		harness.Must(t, pack("image", "-allow-dynamic", "-out", scratch, "linux-"+runtime.GOARCH+"="+suite.Binary(t)))
		image.unpacked = unpack(t, filepath.Join(scratch, "kindred-image"), filepath.Join(scratch, "root"))
	}
	return image.unpacked
}

// unpack reads an OCI layout without the library that wrote it, and checks every digest.
func unpack(t testing.TB, layout, root string) *unpacked {
	t.Helper()
	blob := func(descriptor object.Object) []byte {
		digest := descriptor.Text("digest")
		data := readFile(t, filepath.Join(layout, "blobs", strings.Replace(digest, ":", "/", 1)))
		if digestOf(data) != digest {
			t.Fatalf("the blob %s has another digest", digest)
		}
		return data
	}
	decode := func(data []byte) (o object.Object) {
		harness.Must(t, json.Unmarshal(data, &o))
		return o
	}
	platforms := decode(blob(decode(readFile(t, filepath.Join(layout, "index.json"))).Maps("manifests")[0])).Maps("manifests")
	manifest := decode(blob(platforms[0]))
	config := decode(blob(manifest.Map("config")))
	if arch := platforms[0].Text("platform", "architecture"); arch != runtime.GOARCH || config.Text("architecture") != arch {
		t.Fatalf("the index says %q and the image %q, want %s", arch, config.Text("architecture"), runtime.GOARCH)
	}
	for i, layer := range manifest.Maps("layers") {
		archive := gunzip(t, blob(layer))
		if digestOf(archive) != config.Strings("rootfs", "diff_ids")[i] {
			t.Fatalf("layer %d is not the one that the configuration names", i)
		}
		untar(t, archive, root)
	}
	return &unpacked{root: root, digest: platforms[0].Text("digest"), config: config.Map("config")}
}

func (u *unpacked) entrypoint() string {
	return filepath.Join(u.root, u.config.Strings("Entrypoint")[0])
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	return data
}

func gunzip(t testing.TB, packed []byte) []byte {
	t.Helper()
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	harness.Must(t, err)
	data, err := io.ReadAll(reader)
	harness.Must(t, err)
	return data
}

func untar(t testing.TB, archive []byte, root string) {
	t.Helper()
	harness.Must(t, os.MkdirAll(root, 0o755))
	for reader := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		harness.Must(t, err)
		path, info := filepath.Join(root, header.Name), header.FileInfo()
		if info.Mode().Perm()&0o022 != 0 || info.Mode().Perm()&0o004 == 0 {
			t.Errorf("%s has the mode %s: anyone must be able to read it, and not to change it", header.Name, info.Mode())
		}
		if info.IsDir() {
			harness.Must(t, os.Mkdir(path, info.Mode().Perm()))
			continue
		}
		if header.Typeflag == tar.TypeLink {
			harness.Must(t, os.Link(filepath.Join(root, header.Linkname), path))
			continue
		}
		content, err := io.ReadAll(reader)
		harness.Must(t, err)
		harness.Must(t, os.WriteFile(path, content, info.Mode().Perm()))
	}
}

func TestImageIsNonRootWithRootsAndZones(t *testing.T) {
	t.Parallel()
	built := builtImage(t)
	user := built.config.Text("User")
	if user != "65532:65532" {
		t.Errorf("the user is %q", user)
	}
	roots := readFile(t, filepath.Join(built.root, "etc/ssl/certs/ca-certificates.crt"))
	if count := bytes.Count(roots, []byte("BEGIN CERTIFICATE")); count < 50 || !x509.NewCertPool().AppendCertsFromPEM(roots) {
		t.Errorf("the image has %d usable authorities", count)
	}
	// This machine's own zones would answer for the binary, so look inside it.
	if !bytes.Contains(readFile(t, built.entrypoint()), []byte("Pacific/ChathamTZif")) {
		t.Error("the binary holds no time zones")
	}
	dockerfile := string(readFile(t, "../../deploy/Dockerfile"))
	for _, line := range []string{"USER " + user, fmt.Sprintf("ENTRYPOINT %q", built.config.Strings("Entrypoint"))} {
		if !strings.Contains(dockerfile, "\n"+line+"\n") {
			t.Errorf("the Dockerfile lacks %s", line)
		}
	}
}
