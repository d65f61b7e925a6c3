package cli

import (
	"io"
	"log/slog"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"yamtam.io/kindred/internal/source"
)

type logFlags struct{ format, level string }

func (f *logFlags) bind(command *cobra.Command) {
	command.Flags().StringVar(&f.format, "log-format", "text", "the log's `format`: text or json")
	command.Flags().StringVar(&f.level, "log-level", "info", "the lowest `level` to log: debug, info, warn or error")
}

func (f *logFlags) logger(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.level)); err != nil {
		return nil, misuse("--log-level is debug, info, warn or error, not %q", f.level)
	}
	options := &slog.HandlerOptions{Level: level}
	switch f.format {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(escapingWriter{w}, options)), nil
	}
	return nil, misuse("--log-format is text or json, not %q", f.format)
}

// escapingWriter escapes the control characters that a JSON encoder leaves. Each write must hold whole characters.
type escapingWriter struct{ io.Writer }

func (w escapingWriter) Write(data []byte) (int, error) {
	if _, err := io.WriteString(w.Writer, source.PrintableLines(string(data))); err != nil {
		return 0, err
	}
	return len(data), nil
}

// silenceLibraries stops client-go from logging what kindred reports itself, in a format of its own.
func silenceLibraries() { klog.SetLogger(logr.Discard()) }
