// Command kindred is a Kubernetes operator that is written as a YAML file.
package main

import (
	"os"
	// Schedules name time zones, and the image has no files for them.
	_ "time/tzdata"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/cli"
)

func main() { os.Exit(cli.Main(builtin.Actions())) }
