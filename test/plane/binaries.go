package plane

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"yamtam.io/kindred/test/tool"
)

const (
	defaultVersion   = "1.34.3"
	officialReleases = "https://dl.k8s.io/release"
)

// Binaries holds the paths of the programs of a control plane.
type Binaries struct {
	Etcd, APIServer, ControllerManager, Kubectl string
}

// FindBinaries locates the programs, installing those that are missing.
// $KINDRED_KUBE_VERSION chooses another version of Kubernetes, such as 1.31.4.
func FindBinaries(ctx context.Context) (Binaries, error) {
	cache, err := tool.UserCache()
	if err != nil {
		return Binaries{}, err
	}
	version := strings.TrimPrefix(cmp.Or(os.Getenv("KINDRED_KUBE_VERSION"), defaultVersion), "v")
	binaries, err := findKubernetes(ctx, cache, version, officialReleases)
	if err != nil {
		return Binaries{}, err
	}
	binaries.Etcd, err = buildEtcd(ctx, cache)
	return binaries, err
}

// findKubernetes looks for each program by itself, because the usual
// KUBEBUILDER_ASSETS folder has no controller manager.
func findKubernetes(ctx context.Context, cache tool.Cache, version, releases string) (Binaries, error) {
	var found Binaries
	programs := []string{"kube-apiserver", "kube-controller-manager", "kubectl"}
	paths := []*string{&found.APIServer, &found.ControllerManager, &found.Kubectl}
	routes := append(tool.Conda("kubernetes-server="+version, "kubernetes-client="+version),
		tool.Files(fmt.Sprintf("%s/v%s/bin/%s/%s", releases, version, runtime.GOOS, runtime.GOARCH), programs...))

	for i, program := range programs {
		if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
			*paths[i] = filepath.Join(assets, program)
			if _, err := os.Stat(*paths[i]); err == nil {
				continue
			}
			_, _ = fmt.Fprintf(cache.Progress, "KUBEBUILDER_ASSETS has no %s; using version %s from the cache\n", program, version)
		}
		bin, err := cache.Ensure(ctx, "kubernetes-"+version, programs, routes...)
		if err != nil {
			return Binaries{}, fmt.Errorf("%w\nInstall micromamba, or set KUBEBUILDER_ASSETS to a folder with %s", err, strings.Join(programs, ", "))
		}
		*paths[i] = filepath.Join(bin, program)
	}
	return found, nil
}

// buildEtcd compiles test/etcd, once for each state of that module.
func buildEtcd(ctx context.Context, cache tool.Cache) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	module := filepath.Join(root, "test", "etcd")
	hash := sha256.New()
	for _, name := range []string{"go.mod", "go.sum", "main.go"} {
		data, err := os.ReadFile(filepath.Join(module, name))
		if err != nil {
			return "", err
		}
		hash.Write(data)
	}
	bin, err := cache.Ensure(ctx, fmt.Sprintf("etcd-%x", hash.Sum(nil)[:6]), []string{"etcd"}, tool.GoBuild(module, "etcd"))
	return filepath.Join(bin, "etcd"), err
}
