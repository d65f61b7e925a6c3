package tool_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"yamtam.io/kindred/test/tool"
)

func TestArchiveIsUnpackedOnceForManyCallers(t *testing.T) {
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	packer := tar.NewWriter(zipper)
	files := fstest.MapFS{"release/program": {Data: []byte("contents"), Mode: 0o755}}
	if err := errors.Join(packer.AddFS(files), packer.Close(), zipper.Close()); err != nil {
		t.Fatal(err)
	}
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/sums" {
			fmt.Fprintf(w, "0000  other.tar.gz\n%x  release.tar.gz\n", sha256.Sum256(archive.Bytes()))
			return
		}
		downloads.Add(1)
		_, _ = w.Write(archive.Bytes())
	}))
	defer server.Close()

	cache := tool.Cache{Dir: t.TempDir(), Progress: io.Discard}
	route := tool.Archive(server.URL+"/release.tar.gz", server.URL+"/sums")
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			bin, err := cache.Ensure(t.Context(), "entry", []string{"program"}, route)
			if err != nil {
				t.Error(err)
			} else if data, err := os.ReadFile(filepath.Join(bin, "program")); string(data) != "contents" {
				t.Errorf("the program holds %q (error: %v)", data, err)
			}
		})
	}
	callers.Wait()
	if downloads.Load() != 1 {
		t.Errorf("%d downloads, want 1", downloads.Load())
	}
}
