package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// noArgs takes the place of the library's check, which calls a stray path an unknown command.
func noArgs(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	advice := ""
	for _, flag := range [...]string{"crd", "rules"} {
		if command.Flags().Lookup(flag) != nil {
			advice = "; each path needs a flag of its own, such as --" + flag
		}
	}
	return misuse("%s takes no arguments, and got %q%s", command.CommandPath(), args[0], advice)
}

// checkStdin refuses standard input among the paths of more than one flag.
func checkStdin(flags [][]string) error {
	readers := 0
	for _, paths := range flags {
		if slices.Contains(paths, source.Stdin) {
			readers++
		}
	}
	if readers > 1 {
		return misuse("standard input can be read only once: give - to just one flag")
	}
	return nil
}

// checkNamespaces refuses a name that no namespace can have.
func checkNamespaces(names ...string) error {
	for _, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return misuse("%q is not a namespace's name", name)
		}
	}
	return nil
}

// checkOutput refuses a value of -o that no command knows.
func checkOutput(format string) error {
	if format != "text" && format != "json" {
		return misuse("--output is text or json, not %q", format)
	}
	return nil
}

// parseSettings reads the values of --set.
func parseSettings(texts []string) ([]rule.Setting, error) {
	var settings []rule.Setting
	for _, text := range texts {
		setting, err := rule.ParseSetting(text)
		if err != nil {
			return nil, err
		}
		settings = append(settings, setting)
	}
	return settings, nil
}

// isRuleName reports whether a text can be a rule's name, a NamespacedRule's namespace/name, or its stored name.
func isRuleName(text string) bool {
	isLabel := func(part string) bool { return len(validation.IsDNS1123Label(part)) == 0 }
	if namespace, name, isNamespaced := strings.Cut(text, "/"); isNamespaced {
		return isLabel(namespace) && isLabel(name)
	}
	return isLabel(storedNameHash.ReplaceAllString(text, ""))
}

// storedNameHash is how the stored name of a NamespacedRule ends.
var storedNameHash = regexp.MustCompile(`\.[0-9a-f]{8,}$`)
