// Command tool prints the path of a development tool, installing it first if
// need be. It does not run the tool.
package main

import (
	"context"
	"fmt"
	"os"

	"yamtam.io/kindred/test/tool"
)

func main() {
	var path string
	var err error
	switch {
	case len(os.Args) == 2:
		path, err = tool.Find(context.Background(), os.Args[1])
	case len(os.Args) == 3 && os.Args[1] == "helm":
		path, err = tool.HelmFor(context.Background(), os.Args[2])
	default:
		fmt.Fprintln(os.Stderr, "usage: go run ./test/cmd/tool golangci-lint|helm [OS-ARCH]|rclone|prometheus|promtool")
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(path)
}
