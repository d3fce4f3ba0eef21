package yamlnode

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Diagnose finds the line of the parser's error, and adds a remedy. It never quotes
// the line, which may hold a secret.
func Diagnose(data []byte, err error) (at int, _ error) {
	at, problem := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if n, _ := fmt.Sscanf(problem, "line %d:", &at); n == 1 {
		_, problem, _ = strings.Cut(problem, ": ")
	}
	remedy := "check the indentation, brackets and quotes at or just below this line"
	if strings.Contains(problem, "cannot start any token") || strings.Contains(problem, "tab") {
		remedy = "indent with spaces, not tabs, and quote a value that starts with @ or `"
	}
	if strings.Contains(problem, "mapping values are not allowed") {
		remedy = "line each key up with its neighbours, and quote a value that holds a colon and a space"
	}
	// The parser gives no line for some problems, and the wrong one for a stray [].
	anchor, unknown := strings.CutPrefix(strings.TrimSuffix(problem, "' referenced"), "unknown anchor '")
	for i, line := range slices.Backward(strings.Split(string(data), "\n")) {
		switch code, _, _ := strings.Cut(line, "#"); {
		case strings.TrimRight(code, " \t\r") == "[]":
			at, remedy = i+1, "remove this [] line: it is an empty list, and entries cannot be added to it"
		case i+1 == at && strings.HasPrefix(line, "```"):
			remedy = "remove the ``` lines around the YAML"
		case i < at && (strings.Contains(code, ":\u00a0") || strings.HasPrefix(strings.TrimLeft(code, " -"), "\u00a0")):
			at, remedy = i+1, "replace the no-break spaces on this line with plain ones"
		case unknown && strings.Contains(code, "*"+anchor):
			at, remedy = i+1, "quote a value that starts with *"
		case strings.Contains(problem, "UTF-8") && !utf8.ValidString(line),
			strings.Contains(problem, "control characters") && strings.ContainsFunc(line, unprintable):
			at, remedy = i+1, "save the file as plain text in UTF-8"
		}
	}
	return at, fmt.Errorf("not valid YAML (%s): %s", problem, remedy)
}

func unprintable(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\r' }
