package tool

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Conda returns a route to conda-forge's packages through the first of
// micromamba, mamba and conda that is installed, or no route without one.
func Conda(packages ...string) []Route { return condaFor("", packages...) }

// condaFor is Conda for a platform as conda names it, such as linux-aarch64. The empty one is this machine's.
func condaFor(platform string, packages ...string) []Route {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		client, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		return []Route{{
			Name: "conda-forge with " + name,
			Install: func(ctx context.Context, prefix string) error {
				args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
				if platform != "" {
					args = append(args, "--platform", platform)
				}
				return run(exec.CommandContext(ctx, client, append(args, packages...)...))
			},
		}}
	}
	return nil
}

// Debian returns a route that unpacks the programs of the first of some packages
// that exists, or no route without apt. It needs no root and installs nothing.
func Debian(names ...string) []Route {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return nil
	}
	const script = `set -e
		mkdir -p "$1/apt/lists/partial"
		cd "$1/apt"
		shift
		apt() { apt-get -qq -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" "$@"; }
		apt update
		for name; do apt download "$name" && break; done
		dpkg-deb --extract ./*.deb .
		mv usr/bin ..
		cd ..
		rm -r apt`
	return []Route{{
		Name: "the system's packages",
		Install: func(ctx context.Context, prefix string) error {
			return run(exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", script, "unpack", prefix}, names...)...))
		},
	}}
}

// GoInstall returns a route that compiles a package, given as path@version.
func GoInstall(pkg string) Route {
	return Route{
		Name: "source, which takes minutes",
		Install: func(ctx context.Context, prefix string) error {
			cmd := exec.CommandContext(ctx, "go", "install", pkg)
			cmd.Env = append(os.Environ(), "GOBIN="+filepath.Join(prefix, "bin"))
			return run(cmd)
		},
	}
}

// GoBuild returns a route that compiles the main package in dir.
func GoBuild(dir, program string) Route {
	return Route{
		Name: "source, which takes a minute or two",
		Install: func(ctx context.Context, prefix string) error {
			cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Join(prefix, "bin", program), ".")
			cmd.Dir = dir
			cmd.Env = append(os.Environ(), "GOWORK=off")
			return run(cmd)
		},
	}
}

func run(cmd *exec.Cmd) error {
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, strings.TrimSpace(string(output)))
	}
	return nil
}
