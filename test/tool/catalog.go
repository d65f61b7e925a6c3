package tool

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

const (
	helmVersion       = "4.2.0"
	linterVersion     = "2.12.2"
	rcloneVersion     = "1.73.3"
	prometheusVersion = "2.34.0"
)

// Find returns the path of golangci-lint, helm, rclone, prometheus or promtool,
// installing it if need be. One on PATH is preferred, except for the linter,
// whose findings differ from version to version.
func Find(ctx context.Context, program string) (string, error) {
	var entry string
	var routes []Route
	pinned := false
	switch program {
	case "golangci-lint":
		entry, pinned = "golangci-lint-"+linterVersion, true
		routes = append(Conda("golangci-lint="+linterVersion),
			GoInstall("github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v"+linterVersion))
	case "helm":
		entry = "helm-" + helmVersion
		routes = append(Conda("kubernetes-helm="+helmVersion), GoInstall("helm.sh/helm/v4/cmd/helm@v"+helmVersion))
	case "rclone":
		entry = "rclone-" + rcloneVersion
		routes = append(Conda("rclone="+rcloneVersion), GoInstall("github.com/rclone/rclone@v"+rcloneVersion))
	case "prometheus":
		entry = "prometheus-" + prometheusVersion
		routes = append(Conda("prometheus="+prometheusVersion), prometheusRelease())
	case "promtool":
		// conda-forge's package of Prometheus lacks it. Debian 12's has it, and
		// later releases package it apart.
		entry = "promtool"
		routes = append(Debian("promtool", "prometheus"), prometheusRelease())
	default:
		return "", fmt.Errorf("unknown tool %q: choose golangci-lint, helm, rclone, prometheus or promtool", program)
	}
	if path, err := exec.LookPath(program); err == nil && !pinned {
		return path, nil
	}
	cache, err := UserCache()
	if err != nil {
		return "", err
	}
	bin, err := cache.Ensure(ctx, entry, []string{program}, routes...)
	if err != nil {
		return "", err
	}
	return filepath.Join(bin, program), nil
}

// HelmFor returns the path of a static helm of the pinned version for an image's platform, such as linux-arm64.
// Both routes check what they download against its published checksum.
func HelmFor(ctx context.Context, platform string) (string, error) {
	var routes []Route
	if name, ok := map[string]string{"linux-amd64": "linux-64", "linux-arm64": "linux-aarch64"}[platform]; ok {
		routes = condaFor(name, "kubernetes-helm="+helmVersion)
	}
	release := fmt.Sprintf("https://get.helm.sh/helm-v%s-%s.tar.gz", helmVersion, platform)
	routes = append(routes, Archive(release, release+".sha256sum"))
	cache, err := UserCache()
	if err != nil {
		return "", err
	}
	bin, err := cache.Ensure(ctx, "helm-"+helmVersion+"-"+platform, []string{"helm"}, routes...)
	if err != nil {
		return "", err
	}
	return filepath.Join(bin, "helm"), nil
}

func prometheusRelease() Route {
	release := "https://github.com/prometheus/prometheus/releases/download/v" + prometheusVersion
	archive := fmt.Sprintf("%s/prometheus-%s.%s-%s.tar.gz", release, prometheusVersion, runtime.GOOS, runtime.GOARCH)
	return Archive(archive, release+"/sha256sums.txt")
}

// AddToPath finds a tool, and puts it on this process's PATH.
func AddToPath(ctx context.Context, name string) error {
	program, err := Find(ctx, name)
	if err != nil {
		return err
	}
	return os.Setenv("PATH", filepath.Dir(program)+string(filepath.ListSeparator)+os.Getenv("PATH"))
}
