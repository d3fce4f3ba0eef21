// Package editor is the field in which the user writes. It keeps tabs as they were
// pasted, and links nothing that would slow the start of dsh.
package editor

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"

	"github.com/dsh-go/dsh/apps/chat/draw"
)

// A paste past either limit shows as a label.
const (
	pasteLines = 10
	pasteBytes = 2000
)

// Editor is a text and a cursor. The zero value is empty.
type Editor struct {
	Width int // in columns

	text   string
	cursor int      // a byte offset
	killed string   // what ctrl+y puts back
	pastes []string // a label, what it stands for, the next label, and so on
}

// Empty reports whether there is no text.
func (e *Editor) Empty() bool { return e.text == "" }

// Text returns what has been written, with each paste in the place of its label.
func (e *Editor) Text() string { return strings.NewReplacer(e.pastes...).Replace(e.text) }

// Set replaces the text, and puts the cursor at its end.
func (e *Editor) Set(text string) {
	e.text, e.cursor, e.pastes = "", 0, nil
	if len(text) > 10*pasteBytes {
		e.Paste(text)
	} else {
		e.Insert(text)
	}
}

// Insert types text at the cursor.
func (e *Editor) Insert(text string) { e.replace(e.cursor, e.cursor, text) }

// Paste is Insert for text that may be long, and whose lines a terminal ends with CR.
func (e *Editor) Paste(text string) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if lines := strings.Count(strings.TrimSpace(text), "\n") + 1; lines > pasteLines || len(text) > pasteBytes {
		label := fmt.Sprintf("[paste %d: %d lines]", len(e.pastes)/2+1, lines)
		e.pastes, text = append(e.pastes, label, text), label
	}
	e.Insert(text)
}

// Word returns what is between the last space and the cursor, and whether the text starts with it.
func (e *Editor) Word() (word string, first bool) {
	start := strings.LastIndexAny(e.text[:e.cursor], " \t\n") + 1
	return e.text[start:e.cursor], start == 0
}

// ReplaceWord puts text in the place of [Editor.Word].
func (e *Editor) ReplaceWord(text string) {
	word, _ := e.Word()
	e.replace(e.cursor-len(word), e.cursor, text)
}

func (e *Editor) replace(from, to int, text string) {
	e.text, e.cursor = e.text[:from]+text+e.text[to:], from+len(text)
}

func (e *Editor) kill(from, to int) {
	e.killed = e.text[from:to]
	e.replace(from, to, "")
}

// Press carries out a key that has a name, as readline would, and reports whether it has one.
func (e *Editor) Press(key string) bool {
	switch key {
	case "left", "ctrl+b":
		e.cursor = e.previous()
	case "right", "ctrl+f":
		e.cursor = e.next()
	case "alt+left", "ctrl+left", "alt+b":
		e.cursor = e.wordStart()
	case "alt+right", "ctrl+right", "alt+f":
		e.cursor = e.wordEnd()
	case "home", "ctrl+a":
		e.cursor = e.lineStart()
	case "end", "ctrl+e":
		e.cursor = e.lineEnd()
	case "backspace", "shift+backspace", "ctrl+h":
		e.replace(e.previous(), e.cursor, "")
	case "delete", "ctrl+d":
		e.replace(e.cursor, e.next(), "")
	case "ctrl+w", "alt+backspace", "ctrl+backspace":
		e.kill(e.wordStart(), e.cursor)
	case "alt+d":
		e.kill(e.cursor, e.wordEnd())
	case "ctrl+u":
		e.kill(min(e.lineStart(), e.previous()), e.cursor)
	case "ctrl+k":
		e.kill(e.cursor, max(e.lineEnd(), e.next()))
	case "ctrl+y":
		e.Insert(e.killed)
	case "ctrl+j", "shift+enter", "alt+enter":
		e.Insert("\n")
	default:
		return false
	}
	return true
}

func (e *Editor) next() int {
	for i := 0; i < len(e.pastes); i += 2 {
		if strings.HasPrefix(e.text[e.cursor:], e.pastes[i]) {
			return e.cursor + len(e.pastes[i])
		}
	}
	cluster, _, _, _ := uniseg.FirstGraphemeClusterInString(e.text[e.cursor:], -1)
	return e.cursor + len(cluster)
}

func (e *Editor) previous() int {
	for i := 0; i < len(e.pastes); i += 2 {
		if strings.HasSuffix(e.text[:e.cursor], e.pastes[i]) {
			return e.cursor - len(e.pastes[i])
		}
	}
	start, last := e.lineStart(), 1 // At the start of a line, the line feed is before the cursor.
	for clusters := uniseg.NewGraphemes(e.text[start:e.cursor]); clusters.Next(); {
		last = len(clusters.Str())
	}
	return max(0, e.cursor-last)
}

func (e *Editor) lineStart() int { return strings.LastIndexByte(e.text[:e.cursor], '\n') + 1 }

func (e *Editor) lineEnd() int {
	line, _, _ := strings.Cut(e.text[e.cursor:], "\n")
	return e.cursor + len(line)
}

func inWord(r rune) bool { return !unicode.IsSpace(r) }

func (e *Editor) wordStart() int {
	return len(strings.TrimRightFunc(strings.TrimRightFunc(e.text[:e.cursor], unicode.IsSpace), inWord))
}

func (e *Editor) wordEnd() int {
	return len(e.text) - len(strings.TrimLeftFunc(strings.TrimLeftFunc(e.text[e.cursor:], unicode.IsSpace), inWord))
}

// row is a part of the text that has a row of the screen.
type row struct {
	start int
	text  string
}

// layout returns the rows, and the index of the one that has the cursor.
func (e *Editor) layout() (rows []row, current int) {
	at := 0
	for line := range strings.SplitSeq(e.text, "\n") {
		for _, text := range draw.Rows(line, max(e.Width-1, 2)) {
			if at <= e.cursor {
				current = len(rows)
			}
			rows, at = append(rows, row{at, text}), at+len(text)
		}
		at++
	}
	return rows, current
}

// Move takes the cursor down by some rows, or up, and reports whether there is such a row.
func (e *Editor) Move(by int) bool {
	rows, current := e.layout()
	if current+by < 0 || current+by >= len(rows) {
		return false
	}
	column, target := draw.Width(e.text[rows[current].start:e.cursor]), rows[current+by]
	e.cursor = target.start
	for clusters := uniseg.NewGraphemes(target.text); clusters.Next(); {
		if column -= draw.Width(clusters.Str()); column >= 0 {
			e.cursor += len(clusters.Str())
		}
	}
	return true
}

// View returns at most height rows, and the column and row of the cursor among them.
func (e *Editor) View(height int) (lines []string, x, y int) {
	rows, current := e.layout()
	top := max(0, current+1-height)
	for _, r := range rows[top:min(len(rows), top+height)] {
		lines = append(lines, strings.TrimRight(draw.Clean(r.text), " "))
	}
	x = draw.Width(e.text[rows[current].start:e.cursor])
	return lines, min(x, max(0, e.Width-1)), current - top
}
