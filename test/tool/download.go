package tool

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// Files returns a route that downloads base/PROGRAM for each program and checks
// it against base/PROGRAM.sha256, as Kubernetes lays out its releases.
func Files(base string, programs ...string) Route {
	return Route{
		Name: base,
		Install: func(ctx context.Context, prefix string) error {
			for _, program := range programs {
				url := base + "/" + program
				if err := download(ctx, url, url+".sha256", filepath.Join(prefix, "bin", program)); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// Archive returns a route that downloads a .tar.gz file whose one folder holds
// the programs, and checks it against a list in the format of sha256sum.
func Archive(url, sumsURL string) Route {
	return Route{
		Name: url,
		Install: func(ctx context.Context, prefix string) error {
			bin := filepath.Join(prefix, "bin")
			archive := filepath.Join(bin, "release.tar.gz")
			if err := download(ctx, url, sumsURL, archive); err != nil {
				return err
			}
			err := run(exec.CommandContext(ctx, "tar", "-xzf", archive, "-C", bin, "--strip-components=1"))
			return errors.Join(err, os.Remove(archive))
		},
	}
}

func download(ctx context.Context, url, sumsURL, target string) error {
	var sums strings.Builder
	if err := fetch(ctx, sumsURL, &sums); err != nil {
		return err
	}
	want := checksum(sums.String(), path.Base(url))
	if want == "" {
		return fmt.Errorf("%s has no checksum for %s", sumsURL, path.Base(url))
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(target, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	hash := sha256.New()
	if err := errors.Join(fetch(ctx, url, io.MultiWriter(file, hash)), file.Close()); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return fmt.Errorf("%s has checksum %s, but %s was published", url, got, want)
	}
	return os.Chmod(target, 0o755)
}

// checksum picks a file's sum from a bare sum or from sha256sum's output.
func checksum(sums, name string) string {
	for line := range strings.Lines(sums) {
		fields := strings.Fields(line)
		if len(fields) == 1 || len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == name {
			return strings.ToLower(fields[0])
		}
	}
	return ""
}

func fetch(ctx context.Context, url string, w io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", url, response.Status)
	}
	if _, err := io.Copy(w, response.Body); err != nil {
		return fmt.Errorf("GET %s: %w", url, err)
	}
	return nil
}
