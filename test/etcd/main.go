// Command etcd is the store behind the local control plane. It is a module of
// its own so that etcd's dependencies stay out of kindred's go.mod.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() {
	etcdmain.Main(os.Args)
}
