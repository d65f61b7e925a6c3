package harness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/plane"
)

// Path returns the absolute path of a file of the checkout, or of testdata.
func (e *Env) Path(path string) string {
	e.T.Helper()
	path, err := resolve(path)
	Must(e.T, err)
	return path
}

// File writes text to a file in a new temporary folder, and returns its path.
func (e *Env) File(name, text string) string {
	e.T.Helper()
	path := filepath.Join(e.T.TempDir(), name)
	Must(e.T, os.WriteFile(path, []byte(Dedent(text)), 0o600))
	return path
}

// Example returns the sample parent of a shipped rule.
func (e *Env) Example(rule string) object.Object {
	e.T.Helper()
	objects, err := plane.Load(e.Path("examples/" + rule + "/sample.yaml"))
	if err != nil || len(objects) != 1 {
		e.T.Fatalf("want one sample of %s, got %d (error: %v)", rule, len(objects), err)
	}
	return objects[0]
}

// ReadFile returns the text of a file, whose path is taken as it is.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	Must(t, err)
	return string(data)
}

// WriteFile makes or replaces a file in one step, so that a running kindred never reads half of it.
func WriteFile(t testing.TB, path, text string) {
	t.Helper()
	Must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	Must(t, os.Rename(path+".new", path))
}

// MountConfigMap lays files out in a folder, or replaces them, as a kubelet does: it
// writes them into a new folder, and swaps a link to that.
func MountConfigMap(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	generation, err := os.MkdirTemp(dir, "..2030_01_02_")
	Must(t, err)
	for name, text := range files {
		WriteFile(t, filepath.Join(generation, name), text)
	}
	link := filepath.Join(dir, "..data")
	old, _ := os.Readlink(link) // There is none at first.
	Must(t, os.Symlink(filepath.Base(generation), link+"_tmp"))
	Must(t, os.Rename(link+"_tmp", link))
	for name := range files {
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
			Must(t, err)
		}
	}
	if old != "" {
		Must(t, os.RemoveAll(filepath.Join(dir, old)))
	}
}

func resolve(path string) (string, error) {
	if filepath.IsAbs(path) || strings.HasPrefix(path, "testdata/") {
		return filepath.Abs(path)
	}
	root, err := plane.Root()
	return filepath.Join(root, path), err
}
