package cli_test

import (
	"path/filepath"
	"testing"
)

func TestAStrayPathIsNoUnknownCommand(t *testing.T) {
	t.Parallel()
	callKindred(t, "", "validate", "--rules", "a.yaml", "b.yaml").
		wants(2, "", `kindred validate takes no arguments, and got "b.yaml"; each path needs a flag of its own, such as --rules`)
	callKindred(t, "", "init", "crd.yaml").wants(2, "", "such as --crd")
	callKindred(t, "", "version", "x").wants(2, "", "and got \"x\"\n")
}

func TestAnExamplesFolderServesAsItsCRD(t *testing.T) {
	t.Parallel()
	crds, _ := filepath.Glob("../../examples/*/crd.yaml")
	if len(crds) == 0 {
		t.Fatal("no example has a CRD")
	}
	for _, crd := range crds {
		folder := filepath.Dir(crd)
		callKindred(t, "", "validate", "--rules", "../../rules/"+filepath.Base(folder)+".yaml", "--crd", folder).wants(0, "no findings", "")
	}
}
