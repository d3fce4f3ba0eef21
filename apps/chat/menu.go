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
	column := u.column(width)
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

// explain returns all of the selected option, if its line cannot hold it.
func (u *menu) explain(width int) []string {
	if len(u.options) == 0 {
		return nil
	}
	o := u.options[u.selected]
	if draw.Width(o.label) <= width*3/5 && draw.Width(o.detail) <= width-u.column(width)-4 {
		return nil
	}
	return append([]string{""}, draw.Hang("  ", draw.Faint.Wrap(draw.Join(o.label, o.detail), width-2))...)
}

// column returns the width that the labels get.
func (u *menu) column(width int) (column int) {
	for _, o := range u.options {
		column = max(column, min(draw.Width(o.label), width*3/5))
	}
	return column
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
