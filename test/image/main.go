// Command image packs built binaries into container images and release archives, with checksums
// and bills of materials. It needs no daemon, base image or network, and the same input gives the same
// bytes. It is a module of its own so that its libraries stay out of kindred's go.mod.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
)

const usage = "usage: image image|archives [flags] OS-ARCH=BINARY [more]"

// binary is kindred, built for one platform.
type binary struct {
	os, arch string
	content  []byte
	// helm is that program for the same platform, if the image is to hold it.
	helm []byte
}

type options struct {
	out, version, tag string
	files             []string
	allowDynamic      bool
	// helm holds a path for each platform, and is empty for the plain image.
	helm        map[string]string
	helmVersion string
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	commands := map[string]func(options, []binary) error{"image": writeImages, "archives": writeArchives}
	if len(args) == 0 || commands[args[0]] == nil {
		return errors.New(usage)
	}
	o := options{helm: map[string]string{}}
	flags := flag.NewFlagSet(args[0], flag.ExitOnError)
	flags.StringVar(&o.out, "out", "dist", "the `folder` to write into")
	flags.StringVar(&o.version, "version", "dev", "the release's `version`")
	flags.StringVar(&o.tag, "tag", "kindred:dev", "the image's `name`")
	flags.BoolVar(&o.allowDynamic, "allow-dynamic", false, "accept a binary that needs a C library, and so cannot start in the image")
	flags.Func("file", "one more `file` for each archive", func(path string) error {
		o.files = append(o.files, path)
		return nil
	})
	flags.StringVar(&o.helmVersion, "helm-version", "", "the `version` of helm, for the bill of materials")
	flags.Func("helm", "put helm into the image, as `OS-ARCH=BINARY`", func(arg string) error {
		platform, path, _ := strings.Cut(arg, "=")
		o.helm[platform] = path
		return nil
	})
	if err := flags.Parse(args[1:]); err != nil || flags.NArg() == 0 {
		return errors.New(usage)
	}
	var binaries []binary
	for _, arg := range flags.Args() {
		platform, path, _ := strings.Cut(arg, "=")
		system, arch, _ := strings.Cut(platform, "-")
		if path == "" || arch == "" {
			return fmt.Errorf("%s: write it as OS-ARCH=BINARY", arg)
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		helm, err := o.readHelm(platform)
		if err != nil {
			return err
		}
		binaries = append(binaries, binary{system, arch, content, helm})
	}
	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return err
	}
	return commands[args[0]](o, binaries)
}
