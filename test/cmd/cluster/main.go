// Command cluster keeps a local control plane up until it is interrupted.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"yamtam.io/kindred/test/plane"
)

const instructions = `A control plane is up at %s, with the examples' CRDs.
It runs no container: a stand-in marks Pods as running or finished.
In another terminal:

  export KUBECONFIG=%q
  export PATH="$PATH":%q  # if you have no kubectl
  make run

Ctrl-C stops it and removes all of its data.
`

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	crds, err := plane.ExampleCRDs()
	if err != nil {
		return err
	}
	p, err := plane.Start(ctx, plane.Options{CRDs: crds})
	if err != nil {
		return err
	}
	fmt.Printf(instructions, p.URL, p.Kubeconfig, filepath.Dir(p.Binaries.Kubectl))
	<-ctx.Done()
	return p.Stop()
}
