package chat

import (
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/apps/chat/draw"
)

const menuLines = 8

// option is an entry of a menu. Its value is what choosing it stands for.
type option struct{ label, detail, value string }

// menu is a list of which one entry is selected.
type menu struct {
	options  []option
	selected int
}

// move carries out a key that changes the selection, and reports whether it is one.
func (u *menu) move(key string) bool {
	if len(u.options) == 0 {
		return false
	}
	switch key {
	case "up", "ctrl+p":
		u.selected = (u.selected + len(u.options) - 1) % len(u.options)
	case "down", "ctrl+n":
		u.selected = (u.selected + 1) % len(u.options)
	default:
		return false
	}
	return true
}

func (u *menu) draw(width int, focused bool) (lines []string) {
	top := max(0, u.selected+1-menuLines)
	shown := u.options[top:min(len(u.options), top+menuLines)]
	column := 0
	for _, o := range shown {
		column = max(column, min(draw.Width(o.label), width*3/5))
	}
	for i, o := range shown {
		marker, style := "  ", draw.Plain
		if focused && top+i == u.selected {
			marker, style = "❯ ", draw.Cyan.And(draw.Bold)
		}
		line := style.Paint(marker + o.label)
		if o.detail != "" {
			padding := strings.Repeat(" ", max(0, column-draw.Width(o.label))+2)
			line = draw.Cut(line, column+2) + padding + draw.Faint.Paint(o.detail)
		}
		lines = append(lines, draw.Cut(line, width))
	}
	if len(u.options) > menuLines {
		lines = append(lines, draw.Faint.Paint(fmt.Sprintf("  %d of %d", u.selected+1, len(u.options))))
	}
	return lines
}

// matching returns the options that have every word of a query.
func matching(options []option, query string) (found []option) {
	words := strings.Fields(strings.ToLower(query))
	for _, o := range options {
		text, matches := strings.ToLower(o.label+" "+o.detail+" "+o.value), true
		for _, word := range words {
			matches = matches && strings.Contains(text, word)
		}
		if matches {
			found = append(found, o)
		}
	}
	return found
}
