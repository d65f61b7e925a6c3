package preview

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/source"
)

// Printer words plans for people. The zero value suits a pipe.
type Printer struct {
	Colour bool
	// Width is that of the terminal, or 0 if lines may have any length.
	Width int
}

// colour is the parameter of an SGR escape.
type colour string

const (
	none   colour = ""
	bold   colour = "1"
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	cyan   colour = "36"
)

func (p Printer) paint(c colour, text string) string {
	if !p.Colour || c == none || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

func (v Verb) colour() colour {
	switch v {
	case Create:
		return green
	case Delete, Replace, undo:
		return red
	default:
		return yellow
	}
}

func colourOf(state engine.State) colour {
	switch state {
	case engine.Ready:
		return green
	case engine.Failed:
		return red
	case engine.Skipped, engine.Unmatched, Kept:
		return faint
	default:
		return yellow
	}
}

// span is a piece of a line.
type span struct {
	colour colour
	text   string
}

// minRoom keeps a deep indent on a narrow terminal from leaving a word to a line.
const minRoom = 16

// line writes spans after first. On a terminal it folds them between words, and goes on after rest.
func (p Printer) line(out *strings.Builder, first, rest string, spans ...span) {
	out.WriteString(p.paint(faint, first))
	column, indent := utf8.RuneCountInString(first), utf8.RuneCountInString(rest)
	width, isStart := max(p.Width, indent+minRoom), true
	for _, s := range spans {
		text, shown := printable(s.text), ""
		fold := func() {
			out.WriteString(p.paint(s.colour, shown) + "\n" + p.paint(faint, rest))
			shown, column, isStart = "", indent, true
		}
		for p.Width > 0 && text != "" {
			// A piece is the spaces before a word, and the word.
			start := len(text) - len(strings.TrimLeft(text, " "))
			word, _, _ := strings.Cut(text[start:], " ")
			piece := []rune(text[:start] + word)
			text = text[start+len(word):]
			if column+len(piece) > width && start > 0 && !isStart {
				fold()
				piece = piece[start:]
			}
			for column+len(piece) > width {
				room := max(width-column, 0)
				shown, piece = shown+string(piece[:room]), piece[room:]
				fold()
			}
			shown, column, isStart = shown+string(piece), column+len(piece), false
		}
		out.WriteString(p.paint(s.colour, shown+text))
	}
	out.WriteString("\n")
}

// printable keeps what a cluster's users wrote from breaking a line or steering the terminal.
func printable(text string) string {
	return source.Printable(strings.NewReplacer("\n", " ", "\t", " ").Replace(text))
}

// after returns text with a separator before it, or nothing for no text.
func after(separator, text string) string {
	if text == "" {
		return ""
	}
	return separator + text
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// headline says what a change is.
func (c Change) headline() []span {
	verb := string(c.Verb)
	if c.Verb == Status || c.Verb == Finalizers {
		verb = "change the " + verb + " of"
	}
	spans := []span{{c.Verb.colour(), verb + " " + c.ID.String()}}
	if c.Verb == Update && len(c.Fields()) == 0 {
		spans = append(spans, span{faint, " (only kindred's own labels and annotations)"})
	}
	if c.Local != "" {
		spans = append(spans, span{faint, " (compared locally: " + c.Local + ")"})
	}
	return spans
}

func (r Request) headline() []span {
	spans := []span{{cyan, "send " + r.Title}}
	if r.Unknown {
		spans = append(spans, span{faint, " (what follows from the response is unknown)"})
	}
	return spans
}

// events writes a plan's Events.
func (p Printer) events(out *strings.Builder, indent string, plan *Plan) {
	for _, event := range plan.Events {
		p.line(out, indent, indent+"  ", span{cyan, "record Event " + event.Type + " " + event.Reason}, span{none, after(": ", event.Message)})
	}
}
