package plane

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"yamtam.io/kindred/test/tool"
)

// releases serves version 1.2.3 as Kubernetes lays it out. Each program holds
// its own name, followed by damage.
func releases(t *testing.T, damage string) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dir, file := path.Split(r.URL.Path)
		program, isSum := strings.CutSuffix(file, ".sha256")
		switch {
		case dir != "/v1.2.3/bin/"+runtime.GOOS+"/"+runtime.GOARCH+"/":
			http.NotFound(w, r)
		case isSum:
			fmt.Fprintf(w, "%x", sha256.Sum256([]byte(program)))
		default:
			fmt.Fprint(w, program+damage)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

// bareMachine has no conda client, no assets and an empty cache.
func bareMachine(t *testing.T) tool.Cache {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("KUBEBUILDER_ASSETS", "")
	return tool.Cache{Dir: t.TempDir(), Progress: io.Discard}
}

func wantProgram(t *testing.T, path, contents string) {
	t.Helper()
	if data, err := os.ReadFile(path); err != nil || string(data) != contents {
		t.Fatalf("%s holds %q (error: %v), want %q", path, data, err, contents)
	}
	if info, err := os.Stat(path); err != nil || info.Mode()&0o100 == 0 {
		t.Errorf("%s is not executable (error: %v)", path, err)
	}
}

func writeProgram(t *testing.T, path, contents string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(contents), 0o700); err != nil {
		t.Fatal(err)
	}
}

func TestReleaseFilesAreDownloadedOnce(t *testing.T) {
	cache, server := bareMachine(t), releases(t, "")
	for range 2 {
		found, err := findKubernetes(t.Context(), cache, "1.2.3", server.URL)
		if err != nil {
			t.Fatal(err)
		}
		wantProgram(t, found.APIServer, "kube-apiserver")
		wantProgram(t, found.ControllerManager, "kube-controller-manager")
		wantProgram(t, found.Kubectl, "kubectl")
		server.Close()
	}
}

func TestBadReleaseIsRefusedAndNotKept(t *testing.T) {
	for name, c := range map[string]struct{ version, damage, want string }{
		"damaged file":    {"1.2.3", "!", "has checksum"},
		"unknown version": {"9.9.9", "", "404 Not Found"},
	} {
		t.Run(name, func(t *testing.T) {
			cache := bareMachine(t)
			_, err := findKubernetes(t.Context(), cache, c.version, releases(t, c.damage).URL)
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "KUBEBUILDER_ASSETS") {
				t.Errorf("got %v, want %q and what to do", err, c.want)
			}
			if _, err := os.Stat(filepath.Join(cache.Dir, "kubernetes-"+c.version)); !os.IsNotExist(err) {
				t.Errorf("the cache entry is left: %v", err)
			}
		})
	}
}

func TestAssetsComeFirstAndAreCompleted(t *testing.T) {
	cache, assets := bareMachine(t), t.TempDir()
	t.Setenv("KUBEBUILDER_ASSETS", assets)
	writeProgram(t, filepath.Join(assets, "kube-apiserver"), "asset")
	found, err := findKubernetes(t.Context(), cache, "1.2.3", releases(t, "").URL)
	if err != nil {
		t.Fatal(err)
	}
	wantProgram(t, found.APIServer, "asset")
	wantProgram(t, found.ControllerManager, "kube-controller-manager")
}

func TestCondaComesBeforeReleaseFilesUnlessItFails(t *testing.T) {
	const installs = `while [ "$1" != --prefix ]; do shift; done
		/bin/mkdir -p "$2/bin" && cd "$2/bin"
		for program in kube-apiserver kube-controller-manager kubectl; do printf conda >$program; done
		/bin/chmod +x *`
	for want, script := range map[string]string{"conda": installs, "kubectl": "exit 1"} {
		cache := bareMachine(t)
		writeProgram(t, filepath.Join(os.Getenv("PATH"), "mamba"), "#!/bin/sh\n"+script)
		found, err := findKubernetes(t.Context(), cache, "1.2.3", releases(t, "").URL)
		if err != nil {
			t.Fatal(err)
		}
		wantProgram(t, found.Kubectl, want)
	}
}
