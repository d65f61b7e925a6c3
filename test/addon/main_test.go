// Package addon_test installs what `kindred manifests` prints on a real control plane.
//
// No kubelet runs the image. The tests start the binary out of it as a kubelet
// would: with the Deployment's arguments and environment, the ConfigMap laid
// out as a volume, and the ServiceAccount's token, which they pass in a
// kubeconfig. The image holds the suite's own binary, as a static build would
// compile everything once more.
package addon_test

import (
	"fmt"
	"os"
	"testing"

	"yamtam.io/kindred/test/harness"
)

var suite = harness.New(harness.Options{})

// scratch outlives each test, for the image that they share.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "kindred-addon-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := suite.Run(m)
	_ = os.RemoveAll(scratch)
	os.Exit(code)
}
