package exec

import (
	"context"
	"errors"
	"os"
	"strings"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/action/process"
	"yamtam.io/kindred/internal/source"
)

const maxStderr = 512

// run runs the plug-in once. Every failure is terminal: a pure function would fail again.
func (p *plugin) run(ctx context.Context, input []byte) (any, error) {
	output, err := p.running.Run(ctx, process.Command{
		Args: p.command, Dir: p.dir, Input: input, Timeout: p.timeout,
		Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")},
	})
	if failed, ok := errors.AsType[*process.Error](err); ok {
		stderr := string(failed.Stderr[:min(len(failed.Stderr), maxStderr)])
		err = action.Quote(err.Error(), strings.Join(strings.Fields(strings.ToValidUTF8(stderr, "")), " "))
	}
	if err != nil {
		return nil, action.Failf(action.ReasonCall, "%w", err)
	}
	return documents(output)
}

func documents(output []byte) (any, error) {
	var problems source.Problems
	nodes := source.Parse(source.File{Name: "output", Data: output}, &problems)
	if len(problems) > 0 {
		return nil, action.Failf(action.ReasonCall, "%w", action.Quote("its output is malformed: neither JSON nor YAML", problems[0].Error()))
	}
	values := make([]any, len(nodes))
	for i, n := range nodes {
		values[i] = n.JSON()
	}
	return values, nil
}
