package draw

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// keywords are those of the common languages together. A lexer for each would cost every
// start of dsh more than all else does.
const keywords = ` and as async await break case catch chan class const continue def default defer del do done
elif else enum esac except export extends false False fi finally fn for from func function go if impl implements
import in interface lambda let match mod mut namespace new nil None not null or package private protected pub public
raise range return select static struct switch then throw trait true True try type typedef use using var void while
with yield CREATE DELETE FROM GROUP INSERT INTO JOIN ORDER SELECT TABLE UPDATE VALUES WHERE `

// syntax is what tells a language's comments and strings.
type syntax struct{ comment, quotes string }

func syntaxOf(language string) (syntax, bool) {
	switch language {
	case "go", "js", "jsx", "javascript", "ts", "tsx", "typescript":
		return syntax{"//", "\"'`"}, true
	case "c", "cpp", "c++", "cs", "csharp", "java", "kotlin", "swift", "php", "scala", "dart", "zig", "css":
		return syntax{"//", `"'`}, true
	case "rust", "rs", "json", "jsonc", "proto":
		return syntax{"//", `"`}, true
	case "py", "python", "sh", "bash", "zsh", "shell", "rb", "ruby", "yaml", "yml", "toml", "dockerfile", "make", "r":
		return syntax{"#", `"'`}, true
	case "sql", "lua":
		return syntax{"--", `"'`}, true
	}
	return syntax{}, false
}

// Code returns the lines of a program, with its comments, strings, numbers and keywords coloured.
func Code(source, language string) []string {
	if language == "diff" || language == "patch" {
		return Output(source, true)
	}
	var p paragraph
	rules, known := syntaxOf(language)
	if !known {
		p.add(source, Plain)
		source = ""
	}
	for previous := "\n"; source != ""; {
		length, style := rules.token(source, previous)
		p.add(source[:length], style)
		previous, source = source[:length], source[length:]
	}
	return p.wrap(1 << 30)
}

// token returns the length and the style of what source starts with.
func (s syntax) token(source, previous string) (int, Style) {
	until := func(end string, from int) int {
		if at := strings.Index(source[from:], end); at >= 0 {
			return from + at + len(end)
		}
		return len(source)
	}
	switch {
	case strings.HasPrefix(source, s.comment) && strings.TrimSpace(previous) == "":
		return until("\n", 0), Faint
	case s.comment == "//" && strings.HasPrefix(source, "/*"):
		return until("*/", 2), Faint
	case strings.HasPrefix(source, `"""`):
		return until(`"""`, 3), Green
	case strings.IndexByte(s.quotes, source[0]) >= 0:
		return quoted(source), Green
	}
	length := strings.IndexFunc(source, func(r rune) bool {
		return r <= unicode.MaxASCII && r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	if length < 0 {
		length = len(source)
	}
	switch {
	case length == 0 && strings.HasPrefix(source, "\r\n"):
		return 2, Plain
	case length == 0:
		return 1, Plain
	case unicode.IsDigit(rune(source[0])):
		return length, Cyan
	case previous != "." && isKeyword(source[:length]):
		return length, Magenta
	}
	return length, Plain
}

func isKeyword(word string) bool {
	for keyword := range strings.FieldsSeq(keywords) {
		if keyword == word {
			return true
		}
	}
	return false
}

// quoted returns the length of the string that source starts with.
func quoted(source string) int {
	for i := 1; i < len(source); i++ {
		switch {
		case source[i] == source[0], source[i] == '\n' && source[0] != '`':
			return i + 1
		case source[i] == '\\':
			i++
		}
	}
	return len(source)
}

// Output returns the lines that a command printed, with any diff among them coloured.
func Output(output string, isDiff bool) (lines []string) {
	isDiff = isDiff || strings.Contains(output, "\n@@ -")
	for line := range strings.Lines(Clean(strings.TrimRight(output, "\r\n"))) {
		line = strings.TrimSuffix(line, "\n")
		if isDiff {
			lines = append(lines, diffStyle(line).Paint(line))
		} else {
			lines = append(lines, line)
		}
	}
	return lines
}

func diffStyle(line string) Style {
	switch {
	case strings.HasPrefix(line, "+++ "), strings.HasPrefix(line, "--- "), strings.HasPrefix(line, "diff "):
		return Bold
	case strings.HasPrefix(line, "@@"):
		return Cyan
	case strings.HasPrefix(line, "+"):
		return Green
	case strings.HasPrefix(line, "-"):
		return Red
	}
	return Plain
}

// drawDiff draws a unified diff of one file, less the header, which repeats its name. Without
// numbered, the diff is of a fragment, whose lines have no numbers yet.
func drawDiff(unified string, numbered bool, width int) (lines []string) {
	before, after, inHunk := 0, 0, false
	for line := range strings.Lines(Clean(unified)) {
		line = strings.TrimSuffix(line, "\n")
		if strings.HasPrefix(line, "@@") {
			before, after = hunkStart(line, " -"), hunkStart(line, " +")
			if inHunk {
				lines = append(lines, Faint.Paint("   ⋮"))
			}
			inHunk = true
			continue
		}
		if !inHunk || line == "" || line[0] == '\\' {
			continue
		}
		number, style, sign := after, Faint, "  "
		switch line[0] {
		case '+':
			style, sign, after = Green, "+ ", after+1
		case '-':
			number, style, sign, before = before, Red, "- ", before+1
		case ' ':
			before, after = before+1, after+1
		default: // A diff that was cut short may end like this.
			line = " " + line
		}
		margin := style.Paint(sign)
		if numbered {
			margin = Faint.Paint(fmt.Sprintf("%4d ", number)) + margin
		}
		lines = append(lines, Hang(margin, style.Wrap(line[1:], width-ansi.StringWidth(margin)))...)
	}
	return lines
}

func hunkStart(header, side string) (line int) {
	_, numbers, _ := strings.Cut(header, side)
	_, _ = fmt.Sscanf(numbers, "%d", &line) // A damaged header counts from zero.
	return line
}
