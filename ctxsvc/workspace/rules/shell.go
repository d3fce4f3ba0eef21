package rules

import (
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// maxCommandBytes keeps a rule short enough to read, and bounds the parser's work.
const maxCommandBytes = 2000

// split returns the arguments of a script that runs one program, with words that the shell takes
// literally. For any other script it returns nil.
func split(script string) (words []string) {
	script = strings.Trim(script, " \n")
	// The parser and bash disagree about some control characters, such as CR.
	isHidden := func(r rune) bool { return !unicode.IsPrint(r) }
	if len(script) > maxCommandBytes || strings.ContainsFunc(script, isHidden) {
		return nil
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(script), "")
	if err != nil || len(file.Stmts) != 1 || len(file.Last) > 0 || !isPlain(file.Stmts[0]) {
		return nil
	}
	call, ok := file.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || len(call.Assigns) > 0 {
		return nil
	}
	for _, word := range call.Args {
		value, ok := literal(word.Parts, false)
		if !ok {
			return nil
		}
		words = append(words, value)
	}
	return words
}

// isPlain accepts no redirection but 2>&1, which opens nothing.
func isPlain(statement *syntax.Stmt) bool {
	for _, r := range statement.Redirs {
		if r.Op != syntax.DplOut || r.N == nil || r.N.Value != "2" || r.Word.Lit() != "1" {
			return false
		}
	}
	return !statement.Background && !statement.Coprocess && !statement.Negated && len(statement.Comments) == 0
}

// literal returns the value of a word in which nothing is expanded.
func literal(parts []syntax.WordPart, quoted bool) (string, bool) {
	var value strings.Builder
	for _, part := range parts {
		var piece string
		var ok bool
		switch part := part.(type) {
		case *syntax.Lit:
			piece = part.Value
			ok = !strings.ContainsAny(piece, `\$`) && (quoted || !expands(piece))
		case *syntax.SglQuoted:
			piece, ok = part.Value, !part.Dollar
		case *syntax.DblQuoted:
			piece, ok = literal(part.Parts, true)
			ok = ok && !part.Dollar
		}
		if !ok {
			return "", false
		}
		value.WriteString(piece)
	}
	return value.String(), true
}

// expands reports whether unquoted text may be a glob, a brace list or a home directory.
func expands(text string) bool {
	hasHome := strings.HasPrefix(text, "~") || strings.Contains(text, "=~") || strings.Contains(text, ":~")
	return hasHome || strings.ContainsAny(text, "*?[{")
}

// join is the reverse of split. It returns "" if a word cannot be quoted.
func join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		var err error
		if quoted[i], err = syntax.Quote(word, syntax.LangBash); err != nil {
			return ""
		}
	}
	return strings.Join(quoted, " ")
}
