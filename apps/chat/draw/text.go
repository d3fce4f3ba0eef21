// Package draw turns a conversation into lines for a terminal. Every string that it is
// given is made inert, and every line that it returns ends its own styles.
package draw

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/rivo/uniseg"

	"github.com/dsh-go/dsh/internal/text"
)

// Style is the parameters of an SGR sequence. Only the terminal's own colours are
// used, and no background, so that any theme can be read.
type Style string

// The styles.
const (
	Plain     Style = ""
	Bold      Style = "1"
	Faint     Style = "2"
	Italic    Style = "3"
	Underline Style = "4"
	Struck    Style = "9"
	Red       Style = "31"
	Green     Style = "32"
	Yellow    Style = "33"
	Magenta   Style = "35"
	Cyan      Style = "36"
)

// And returns both styles at once.
func (s Style) And(other Style) Style { return Style(strings.Trim(string(s+";"+other), ";")) }

// Paint returns words as one inert line in this style.
func (s Style) Paint(words string) string {
	words = strings.ReplaceAll(Clean(words), "\n", " ")
	if s == Plain || words == "" {
		return words
	}
	return "\x1b[" + string(s) + "m" + words + ansi.ResetStyle
}

// Wrap returns words in this style, on lines of at most width columns.
func (s Style) Wrap(words string, width int) []string {
	var p paragraph
	p.add(words, s)
	return p.wrap(width)
}

// Clean makes words inert, and replaces tabs, whose width depends on where they are.
func Clean(words string) string {
	words = strings.ReplaceAll(words, "\r\n", "\n")
	return strings.ReplaceAll(text.Inert(words), "\t", "    ")
}

// Cut shortens a line that has been painted to width columns.
func Cut(line string, width int) string { return ansi.Truncate(line, max(width, 1), "…") }

// Hang puts first before the first line, and as many spaces before the others.
func Hang(first string, lines []string) []string {
	prefix, rest := first, strings.Repeat(" ", ansi.StringWidth(first))
	hung := make([]string, len(lines))
	for i, line := range lines {
		if line != "" || i == 0 {
			hung[i] = prefix + line
		}
		prefix = rest
	}
	return hung
}

// Rows divides a line of plain text into rows that fit in width columns, but for
// the spaces that end them. It breaks after spaces and around wide characters, and
// inside a word only if that is longer than a row.
func Rows(line string, width int) (rows []string) {
	if Width(line) <= width {
		return []string{line}
	}
	start, used := 0, 0
	for at := 0; at < len(line); {
		word := firstWord(line[at:])
		if used > 0 && used+Width(strings.TrimRight(word, " ")) > width {
			rows, start, used = append(rows, line[start:at]), at, 0
		}
		for state := -1; word != ""; {
			var cluster string
			cluster, word, _, state = uniseg.FirstGraphemeClusterInString(word, state)
			if used > 0 && cluster != " " && used+Width(cluster) > width {
				rows, start, used = append(rows, line[start:at]), at, 0
			}
			at, used = at+len(cluster), used+Width(cluster)
		}
	}
	return append(rows, line[start:])
}

// Width returns the columns that plain text takes once it is clean.
func Width(words string) int { return ansi.StringWidth(Clean(words)) }

// firstWord ends where Unicode allows a break, except inside paths, flags and addresses.
func firstWord(line string) string {
	for rest, state := line, -1; ; {
		var segment string
		segment, rest, _, state = uniseg.FirstLineSegmentInString(rest, state)
		last := segment[len(segment)-1]
		if rest == "" || last == ' ' || last >= utf8.RuneSelf || rest[0] >= utf8.RuneSelf {
			return line[:len(line)-len(rest)]
		}
	}
}

// paragraph is text in several styles that has yet to be wrapped.
type paragraph struct {
	text   strings.Builder
	styles []Style // one for each byte
}

func (p *paragraph) add(words string, style Style) {
	words = Clean(words)
	p.text.WriteString(words)
	for range len(words) {
		p.styles = append(p.styles, style)
	}
}

func (p *paragraph) wrap(width int) (lines []string) {
	at := 0
	for line := range strings.SplitSeq(strings.TrimRight(p.text.String(), "\n"), "\n") {
		for _, row := range Rows(line, max(width, 2)) {
			lines = append(lines, p.paint(at, at+len(strings.TrimRight(row, " "))))
			at += len(row)
		}
		at++
	}
	return lines
}

func (p *paragraph) paint(from, to int) string {
	var painted strings.Builder
	for from < to {
		end := from
		for end < to && p.styles[end] == p.styles[from] {
			end++
		}
		painted.WriteString(p.styles[from].Paint(p.text.String()[from:end]))
		from = end
	}
	return painted.String()
}
