// Package tool finds the programs that the tests, the demo and the linter
// need, and installs missing ones into a per-user cache. It writes to no system
// folder, and imports only the standard library so that it compiles at once.
package tool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Cache is a folder of installed programs that many processes may share.
type Cache struct {
	Dir string
	// Progress is told of every installation and of every route that fails.
	Progress io.Writer
}

// Route is one way to install programs.
type Route struct {
	Name string
	// Install puts the programs in prefix/bin. The prefix does not exist yet.
	Install func(ctx context.Context, prefix string) error
}

// UserCache returns $KINDRED_TOOL_CACHE, or else a folder in the user's cache.
func UserCache() (Cache, error) {
	dir := os.Getenv("KINDRED_TOOL_CACHE")
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return Cache{}, fmt.Errorf("no folder for tools: %w; set KINDRED_TOOL_CACHE", err)
		}
		dir = filepath.Join(base, "kindred", "tools")
	}
	dir, err := filepath.Abs(dir)
	return Cache{Dir: dir, Progress: os.Stderr}, err
}

// Ensure returns the folder that holds the programs of a cache entry. If the
// entry is missing, it is filled by the first route that works.
func (c Cache) Ensure(ctx context.Context, entry string, programs []string, routes ...Route) (string, error) {
	prefix := filepath.Join(c.Dir, entry)
	bin := filepath.Join(prefix, "bin")
	// Written last, so that an interrupted installation is started afresh.
	marker := filepath.Join(prefix, ".complete")

	lock, err := acquire(ctx, prefix+".lock")
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if _, err := os.Stat(marker); err == nil && holds(bin, programs) == nil {
		return bin, nil
	}

	var failures []error
	for _, route := range routes {
		if err := os.RemoveAll(prefix); err != nil {
			return "", err
		}
		_, _ = fmt.Fprintf(c.Progress, "Installing %s from %s (once) into %s\n", entry, route.Name, c.Dir)
		err := route.Install(ctx, prefix)
		if err == nil {
			err = holds(bin, programs)
		}
		if err == nil {
			return bin, os.WriteFile(marker, nil, 0o644)
		}
		failures = append(failures, fmt.Errorf("%s: %w", route.Name, err))
		if ctx.Err() != nil {
			break
		}
		_, _ = fmt.Fprintf(c.Progress, "Could not install %s from %s: %v\n", entry, route.Name, err)
	}
	return "", fmt.Errorf("cannot install %s:\n%w", entry, errors.Join(append(failures, os.RemoveAll(prefix))...))
}

func holds(bin string, programs []string) error {
	for _, program := range programs {
		if _, err := os.Stat(filepath.Join(bin, program)); err != nil {
			return err
		}
	}
	return nil
}

// acquire takes an exclusive lock that lasts until the file is closed. It polls
// because a blocked flock cannot be cancelled.
func acquire(ctx context.Context, path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			select {
			case <-time.After(50 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
	}
}
