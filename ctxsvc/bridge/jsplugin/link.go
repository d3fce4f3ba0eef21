package jsplugin

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// esbuild is made to print these marks, so that what they mark can be found without parsing its output.
const (
	externalMark = "dsh-module:"
	missingMark  = "__dshMissing_"
)

// link makes esbuild's module a function, since goja has no modules. Each import becomes a
// declaration on the first line, and nothing else moves, so the source map still holds.
func link(body string, written *origins) (string, error) {
	originAt := func(offset int) string {
		before := body[:offset]
		return written.of(strings.Count(before, "\n")+1, offset-strings.LastIndex(before, "\n"))
	}
	for _, name := range missingGlobals() {
		if strings.Contains(body, "typeof "+missingMark+name) {
			continue // It copes without.
		}
		for _, offset := range occurrences(body, missingMark+name) {
			if place := originAt(offset); isOwn(place) {
				return "", fmt.Errorf("%s: dsh has no global %s for plugins", place, name)
			}
		}
	}
	var declarations strings.Builder
	linked := []byte(strings.ReplaceAll(body, missingMark, strings.Repeat(" ", len(missingMark))))
	statements := regexp.MustCompile(`^import (?:([^;"]*) from )?("` + externalMark + `[^"]+");`)
	for _, offset := range occurrences("\n"+body, "\nimport ") {
		match := statements.FindStringSubmatch(body[offset:])
		if match == nil {
			continue
		}
		imported := parseImport(match[1])
		needed := imported.names
		for _, whole := range imported.wholes {
			needed = append(needed, calledMembers(body, whole, originAt)...)
		}
		module := fmt.Sprintf("__dshImport(%s, %s, %s)", match[2], jsonx.Must(needed), jsonx.Must(originAt(offset)))
		for _, pattern := range imported.patterns {
			fmt.Fprintf(&declarations, "var %s = %s; ", pattern, module)
		}
		for i := range len(match[0]) {
			if linked[offset+i] != '\n' {
				linked[offset+i] = ' '
			}
		}
	}
	const opening = "(async function (require, __dshImport, __dshMeta, __dshLoaded) { "
	return opening + declarations.String() + "\n" + string(linked) + "\n})\n", nil
}

// importClause is what lies between import and from.
type importClause struct {
	patterns []string // Each declares some of its variables, given the module's namespace.
	names    []string // It takes these exports.
	wholes   []string // These variables hold the whole module.
}

func parseImport(clause string) (c importClause) {
	plain, named, _ := strings.Cut(strings.TrimSuffix(clause, "}"), "{")
	for part := range strings.SplitSeq(plain, ",") {
		switch words := strings.Fields(part); len(words) {
		case 1:
			c.patterns = append(c.patterns, "{default: "+words[0]+"}")
			c.names, c.wholes = append(c.names, "default"), append(c.wholes, words[0])
		case 3: // * as name
			c.patterns, c.wholes = append(c.patterns, words[2]), append(c.wholes, words[2])
		}
	}
	var members []string
	for part := range strings.SplitSeq(named, ",") {
		if words := strings.Fields(part); len(words) > 0 {
			c.names, members = append(c.names, words[0]), append(members, words[0]+": "+words[len(words)-1])
		}
	}
	if len(members) > 0 {
		c.patterns = append(c.patterns, "{"+strings.Join(members, ", ")+"}")
	}
	return c
}

// calledMembers lists the functions of a module that the author calls, and never tests for.
// esbuild gives no other variable the module's name.
func calledMembers(body, module string, originAt func(int) string) (called []string) {
	var tested []string
	use := regexp.MustCompile(`^[^\w$.]` + regexp.QuoteMeta(module) + `\.([\w$]+)(\(?)`)
	for _, offset := range occurrences(body, module+".") {
		match := use.FindStringSubmatch(body[max(0, offset-1):])
		switch {
		case match == nil || slices.Contains(called, match[1]):
		case match[2] == "":
			tested = append(tested, match[1])
		case !isQuoted(body, offset) && isOwn(originAt(offset)):
			called = append(called, match[1])
		}
	}
	return slices.DeleteFunc(called, func(name string) bool { return slices.Contains(tested, name) })
}

// isQuoted errs towards yes about whether an offset is in a string or a comment.
func isQuoted(body string, offset int) bool {
	line := body[strings.LastIndex(body[:offset], "\n")+1 : offset]
	inTemplate := strings.Count(body[:offset], "`")%2 == 1
	return inTemplate || strings.Count(line, `"`)%2 == 1 || strings.ContainsAny(line, "'/*")
}

func occurrences(body, part string) (offsets []int) {
	for from := 0; ; from += len(part) {
		i := strings.Index(body[from:], part)
		if i < 0 {
			return offsets
		}
		from += i
		offsets = append(offsets, from)
	}
}
