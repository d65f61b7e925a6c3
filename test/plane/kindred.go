package plane

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
)

// Kindred returns the path of the kindred binary: $KINDRED_BIN, or else one that
// it builds into dir, with the race detector if the caller has it.
func Kindred(ctx context.Context, dir string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	if path := os.Getenv("KINDRED_BIN"); path != "" {
		// Each test package runs in a folder of its own.
		if !filepath.IsAbs(path) {
			path = filepath.Join(root, path)
		}
		if _, err := os.Stat(path); err != nil {
			return "", fmt.Errorf("KINDRED_BIN: %w", err)
		}
		return path, nil
	}
	path := filepath.Join(dir, "kindred")
	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", path}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	cmd := exec.CommandContext(ctx, "go", append(args, "./cmd/kindred")...)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build kindred: %w\n%s", err, output)
	}
	return path, nil
}
