// Package e2e tests the kindred binary against a real control plane.
package e2e

import (
	"os"
	"testing"

	"yamtam.io/kindred/test/harness"
)

var suite = harness.New(harness.Options{CRDs: []string{"testdata/trial-crd.yaml"}})

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }
