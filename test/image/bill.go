package main

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const rootsModule = "golang.org/x/crypto/x509roots/fallback"

// binaryBill lists what the linker has recorded in a binary. It has no time or serial
// number, so the same binary gives the same bill.
func binaryBill(b binary, version string) (*cdx.BOM, error) {
	program, modules, err := programComponents(b, "kindred", version, b.content)
	if err != nil {
		return nil, err
	}
	bill := cdx.NewBOM()
	bill.Metadata = &cdx.Metadata{Component: &program}
	bill.Components = &modules
	bill.Dependencies = &[]cdx.Dependency{dependency(program, modules...)}
	return bill, nil
}

// programComponents describes a Go program for the platform of b, and the modules in it.
func programComponents(b binary, name, version string, content []byte) (program cdx.Component, modules []cdx.Component, err error) {
	info, err := buildinfo.Read(bytes.NewReader(content))
	if err != nil {
		return program, nil, fmt.Errorf("the %s for %s-%s does not say what it is built from: %w", name, b.os, b.arch, err)
	}
	program = moduleComponent(&debug.Module{Path: info.Main.Path, Version: version})
	program.Type = cdx.ComponentTypeApplication
	program.Name = name
	program.Hashes = hashOf(content)
	program.Properties = &[]cdx.Property{{Name: "kindred:platform", Value: b.os + "/" + b.arch}}

	// The names of experiments may follow the release.
	release := strings.TrimPrefix(strings.Fields(info.GoVersion)[0], "go")
	modules = []cdx.Component{moduleComponent(&debug.Module{Path: "stdlib", Version: release})}
	for _, module := range info.Deps {
		modules = append(modules, moduleComponent(module))
	}
	return program, modules, nil
}

// imageBill lists an image's files, and what its programs are made of.
func imageBill(b binary, o options, image v1.Image) (*cdx.BOM, error) {
	bill, err := binaryBill(b, o.version)
	if err != nil {
		return nil, err
	}
	digest, err := image.Digest()
	if err != nil {
		return nil, err
	}
	container := cdx.Component{
		BOMRef: digest.String(), Type: cdx.ComponentTypeContainer, Name: "kindred", Version: o.version,
		Hashes: &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: digest.Hex}},
	}
	files := []cdx.Component{*bill.Metadata.Component, rootsComponent()}
	if b.helm != nil {
		helm, modules, err := programComponents(b, "helm", o.helmVersion, b.helm)
		if err != nil {
			return nil, err
		}
		files = append(files, helm)
		*bill.Dependencies = append(*bill.Dependencies, dependency(helm, modules...))
		for _, module := range modules {
			// A module that both programs hold may be listed only once.
			if !slices.ContainsFunc(*bill.Components, func(c cdx.Component) bool { return c.BOMRef == module.BOMRef }) {
				*bill.Components = append(*bill.Components, module)
			}
		}
	}
	bill.Metadata.Component = &container
	*bill.Dependencies = append(*bill.Dependencies, dependency(container, files...))
	*bill.Components = append(files, *bill.Components...)
	return bill, nil
}

func moduleComponent(module *debug.Module) cdx.Component {
	if module.Replace != nil {
		module = module.Replace
	}
	url := "pkg:golang/" + module.Path + "@" + strings.ReplaceAll(module.Version, "+", "%2B")
	component := cdx.Component{BOMRef: url, Type: cdx.ComponentTypeLibrary, Name: module.Path, Version: module.Version, PackageURL: url}
	if module.Sum != "" {
		// This is go.sum's hash of a tree, which no tool could check as that of a file.
		component.Properties = &[]cdx.Property{{Name: "kindred:go.sum", Value: module.Sum}}
	}
	return component
}

// rootsComponent gives the CA roots the version of the module that this program takes them from.
func rootsComponent() cdx.Component {
	component := cdx.Component{
		BOMRef: rootsFile, Type: cdx.ComponentTypeFile, Name: rootsFile, Hashes: hashOf(roots()),
		Description: "Mozilla's certificate authorities, from " + rootsModule,
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == rootsModule {
				component.Version = module.Version
			}
		}
	}
	return component
}

func dependency(of cdx.Component, on ...cdx.Component) cdx.Dependency {
	var references []string
	for _, component := range on {
		references = append(references, component.BOMRef)
	}
	return cdx.Dependency{Ref: of.BOMRef, Dependencies: &references}
}

func hashOf(content []byte) *[]cdx.Hash {
	return &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: fmt.Sprintf("%x", sha256.Sum256(content))}}
}
