// Package process runs a program for an action, within limits of time, output and number.
// It uses no shell, and leaves no process behind.
package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

const (
	maxOutput = 8 << 20
	maxStderr = 64 << 10
)

// Command is one run of a program.
type Command struct {
	// Args starts with the program.
	Args []string
	Dir  string
	// Env is the whole environment.
	Env     []string
	Input   []byte
	Timeout time.Duration
}

// Error is that of a program which did not start, or did not succeed.
type Error struct {
	Err error
	// Stderr is the start of what it printed there.
	Stderr []byte
}

func (e *Error) Error() string { return e.Err.Error() }

// Pool runs as many programs at a time as its capacity.
type Pool chan struct{}

// Run returns what the program prints. The timeout starts when it is the command's turn.
func (p Pool) Run(outer context.Context, c Command) ([]byte, error) {
	select {
	case p <- struct{}{}:
		defer func() { <-p }()
	case <-outer.Done():
		return nil, outer.Err()
	}
	timed, cancel := context.WithTimeoutCause(outer, c.Timeout, fmt.Errorf("it did not end within the timeout of %s", c.Timeout))
	defer cancel()
	ctx, stop := context.WithCancelCause(timed)
	defer stop(nil)

	stdout := &limitedBuffer{limit: maxOutput, overflow: func() { stop(fmt.Errorf("its output is over the limit of %d MiB", maxOutput>>20)) }}
	stderr := &limitedBuffer{limit: maxStderr}
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = c.Env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(c.Input), stdout, stderr
	cmd.WaitDelay = time.Second
	defer isolate(cmd)()

	switch err := cmd.Run(); {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, &Error{Err: err, Stderr: stderr.data}
	}
	return stdout.data, nil
}

// limitedBuffer keeps the start of what is written to it.
type limitedBuffer struct {
	data  []byte
	limit int
	// overflow, if set, is called when there is more.
	overflow func()
}

func (c *limitedBuffer) Write(data []byte) (int, error) {
	room := c.limit - len(c.data)
	if len(data) > room && c.overflow != nil {
		c.overflow()
	}
	c.data = append(c.data, data[:min(room, len(data))]...)
	return len(data), nil
}
