package cli

import (
	"fmt"
	"strings"

	"yamtam.io/kindred/internal/ruletest"
	"yamtam.io/kindred/internal/source"
)

func (a *app) printTests(report ruletest.Report, verbose bool) {
	const red, green = "31", "32"
	colour := printerFor(a.Out).Colour
	paint := func(code, text string) string {
		if !colour || code == "" {
			return text
		}
		return "\x1b[" + code + "m" + text + "\x1b[0m"
	}
	line := func(format string, args ...any) { _, _ = fmt.Fprintf(a.Out, format+"\n", args...) }
	file := source.Printable(report.File)
	totals := ruletest.Count(report)
	if totals.Failures+totals.Errors == 0 && !verbose && report.Updated == nil {
		line("%s    %s (%d)", paint(green, "ok"), file, totals.Tests)
	}
	for _, result := range report.Results() {
		name := source.Printable(result.Name)
		switch {
		case result.Failed():
			line("%s  %s: %s", paint(red, "FAIL"), file, name)
			details := result.Diff
			if result.Err != nil {
				details = result.Err.Error()
			}
			for text := range strings.Lines(source.PrintableLines(details)) {
				line("      %s", paint(map[byte]string{'-': red, '+': green}[text[0]], strings.TrimSuffix(text, "\n")))
			}
		case result.Updated && report.Err == nil:
			line("%s %s: %s", paint(green, "wrote"), file, name)
		case verbose && !result.Updated:
			line("%s    %s: %s", paint(green, "ok"), file, name)
		}
	}
}
