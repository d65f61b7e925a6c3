package harness_test

import (
	"os"
	"testing"

	"yamtam.io/kindred/test/harness"
)

var suite = harness.New(harness.Options{})

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }
