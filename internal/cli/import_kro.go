package cli

import (
	"context"
	"fmt"

	"yamtam.io/kindred/internal/importer"
)

func (a *app) importKro(_ context.Context, path string) (*importer.Result, error) {
	return nil, fmt.Errorf("%s is nothing that can be imported", path)
}
