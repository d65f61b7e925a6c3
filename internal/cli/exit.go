package cli

import (
	"context"
	"errors"
	"fmt"

	"yamtam.io/kindred/internal/rule"
)

// The exit codes.
const (
	exitFailure = 1
	exitMisuse  = 2
)

// errInterrupted ends a command whose results a signal has cut short.
var errInterrupted = errors.New("interrupted")

// exitError ends a command with a code of its choosing. With no err, the command has said all there is to say.
type exitError struct {
	code int
	err  error
	// hint points to --help.
	hint bool
}

func (e *exitError) Error() string { return fmt.Sprintf("exit %d: %v", e.code, e.err) }

// misuse returns the error of a wrong call.
func misuse(format string, args ...any) error {
	return &exitError{code: exitMisuse, err: fmt.Errorf(format, args...), hint: true}
}

// isMisuse reports whether err is that of a wrong call.
func isMisuse(err error) bool {
	exit, isExit := errors.AsType[*exitError](err)
	_, isSetting := errors.AsType[rule.SettingError](err)
	return isSetting || (isExit && exit.code == exitMisuse)
}

// unlessStopped drops the error that a signal has caused.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) {
		return nil
	}
	return err
}
