package cli

import (
	"context"
	"fmt"

	"yamtam.io/kindred/internal/importer/kro"
	"yamtam.io/kindred/internal/scaffold"
	"yamtam.io/kindred/internal/source"
)

func (a *app) importKro(ctx context.Context, path string, f *importFlags) (*scaffold.Result, error) {
	files, err := source.Read([]string{path}, a.In, source.RulesLimit)
	if err != nil {
		return nil, err
	}
	if len(files) != 1 {
		return nil, fmt.Errorf("%s holds %d files and no Chart.yaml: name the one file with the kro definition", path, len(files))
	}
	return kro.Import(ctx, files[0], kro.Options{Actions: a.actions, Adopt: f.adopt})
}
