package e2e

import (
	"bytes"
	"os"
	"testing"

	"yamtam.io/kindred/test/plane"
)

// Once methods can be found by name, the linker keeps them all, and most of the binary is resident in a controller.
func TestTheLinkerCanDropUnusedMethods(t *testing.T) {
	t.Parallel()
	path, err := plane.Kindred(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	// Nothing calls this wrapper, so it is there only if every method is.
	if bytes.Contains(binary, []byte("reflect.(*Value).MethodByName")) {
		t.Error("something calls methods by name, as text/template does; go build -ldflags=-dumpdep marks it <ReflectMethod>")
	}
}
