package main

import (
	"bytes"
	"debug/elf"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	entrypoint = "/usr/local/bin/kindred"
	rootsFile  = "/etc/ssl/certs/ca-certificates.crt"
)

// writeImages writes an OCI layout with every platform, to push, and an archive for each, to load,
// with bills of materials and checksums.
func writeImages(o options, binaries []binary) error {
	tag, err := name.NewTag(o.tag)
	if err != nil {
		return err
	}
	// The two variants can lie in one folder.
	layoutName := "kindred-image"
	if len(o.helm) > 0 {
		layoutName = "kindred-helm-image"
	}
	out := &output{dir: o.out}
	index := v1.ImageIndex(empty.Index)
	for _, b := range binaries {
		if !o.allowDynamic && !isStatic(b.content) {
			return fmt.Errorf("the binary for %s-%s is not a static one for Linux; build it with CGO_ENABLED=0", b.os, b.arch)
		}
		image, err := newImage(b, o.version)
		if err != nil {
			return err
		}
		var archive bytes.Buffer
		if err := tarball.Write(tag, image, &archive); err != nil {
			return err
		}
		bill, err := imageBill(b, o, image)
		if err != nil {
			return err
		}
		base := layoutName + "-" + b.arch
		if err := errors.Join(out.save(base+".tar", archive.Bytes()), out.saveBill(base, bill)); err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: b.os, Architecture: b.arch}}})
	}
	// An earlier build's blobs would stay for ever.
	dir := filepath.Join(o.out, layoutName)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	written, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	fmt.Println(dir)
	if err := written.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag.TagStr()})); err != nil {
		return err
	}
	// The index leads to every other file of the layout by its digest.
	top, err := os.ReadFile(filepath.Join(dir, "index.json"))
	if err != nil {
		return err
	}
	out.addChecksum(layoutName+"/index.json", top)
	return out.saveChecksums(layoutName + "-checksums.txt")
}

func isStatic(content []byte) bool {
	file, err := elf.NewFile(bytes.NewReader(content))
	return err == nil && !slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

// newImage adds no time zones, which the binary holds.
func newImage(b binary, version string) (v1.Image, error) {
	var files []file
	for _, dir := range []string{"etc/", "etc/ssl/", "etc/ssl/certs/", "usr/", "usr/local/", "usr/local/bin/"} {
		files = append(files, file{name: dir, mode: 0o755})
	}
	files = append(files, file{name: rootsFile[1:], mode: 0o644, content: roots()}, file{name: entrypoint[1:], mode: 0o755, content: b.content})
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: b.os, Architecture: b.arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: "65532:65532", Entrypoint: []string{entrypoint}, Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin"},
			Labels: map[string]string{"org.opencontainers.image.title": "kindred", "org.opencontainers.image.version": version},
		},
	})
	if err != nil {
		return nil, err
	}
	if image, err = addLayer(image, files...); err != nil || b.helm == nil {
		return image, err
	}
	// In a layer of its own, helm is pulled once for many releases of kindred.
	return addLayer(image, file{name: helmFile[1:], mode: 0o755, content: b.helm})
}

func addLayer(image v1.Image, files ...file) (v1.Image, error) {
	var archive bytes.Buffer
	if err := writeTar(&archive, files); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// roots returns Mozilla's authorities, not this machine's, which may include private ones.
func roots() (certificates []byte) {
	for root := range bundle.Roots() {
		// A file cannot say that an authority is trusted only in part.
		if root.Constraint == nil {
			certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return certificates
}
