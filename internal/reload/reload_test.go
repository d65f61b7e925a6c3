package reload

import (
	"fmt"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/source"
)

func TestWhenContentIsUsed(t *testing.T) {
	t.Parallel()
	texts := map[rune]string{
		'o': "a: 1\nb: 2\n", // in use at the start
		'n': "a: 2\nb: 2\n",
		'p': "a: 1\n",     // the start of o
		'm': "a: 2\nb:",   // ends within a line
		'x': "mistaken\n", // refused
		'u': "unlucky\n",  // to be tried again
	}
	content := func(letter rune) Content {
		return Content{files: []source.File{{Name: "rules.yaml", Data: []byte(texts[letter])}}}
	}
	// Each letter is one look. The result names each use, and its look.
	for seen, want := range map[string]string{
		"oooooooo":                       "",
		"nnnnnnnnnn":                     "n4",
		"nnnnpnnnnn":                     "n9",
		"ppppppppppppnnnnn":              "n16",
		"pppppppppppppp":                 "p12",
		"mmmmmmmmmmmmmm":                 "m12",
		"xxxxxxxxxxxxxxxxxxxxooooo":      "x4 o24",
		"xxxxxppppppppppppp":             "x4 p17",
		"uuuuuuuuuuuuuuuuuuuuuuuuuuuuuu": "u4 u16 u28",
	} {
		w := watcher{inUse: content('o'), last: content('o')}
		var uses []string
		for i, letter := range seen {
			w.look(content(letter), func(Content) Verdict {
				uses = append(uses, fmt.Sprintf("%c%d", letter, i))
				return map[rune]Verdict{'x': Refused, 'u': Again}[letter]
			})
		}
		if got := strings.Join(uses, " "); got != want {
			t.Errorf("%s: used %q, want %q", seen, got, want)
		}
	}
}

func TestStandardInputIsNotWatched(t *testing.T) {
	t.Parallel()
	if files := []string{".", "reload.go"}; !CanWatch(files) || CanWatch(append(files, source.Stdin)) {
		t.Error("want files and folders watched, unless standard input is among them")
	}
}
