package hooks

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// scripts lists the files that a command runs, by path or through an interpreter.
// Its other arguments are data, which a formatter or the agent may change.
func scripts(command string) (paths []string) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil // The shell will say what is wrong with it.
	}
	const interpreters = `^(\.|source|exec|env|(ba|z|da)?sh|python[\d.]*|node|deno|bun|tsx|uv|ruby|perl|php)$`
	interpreter := regexp.MustCompile(interpreters)
	for node := range syntax.Preorder(parsed) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		for i, arg := range call.Args {
			word := spell(arg.Parts)
			isOption := i > 0 && (word == "run" || strings.HasPrefix(word, "-"))
			if isOption || interpreter.MatchString(filepath.Base(word)) {
				continue
			}
			if (i > 0 || strings.Contains(word, "/")) && !slices.Contains(paths, word) {
				paths = append(paths, word)
			}
			break
		}
	}
	return paths
}

// spell returns a word without its quotes. It takes what the shell would expand for the project's root,
// which is what $CLAUDE_PROJECT_DIR, $PWD and $(git rev-parse --show-toplevel) give.
func spell(parts []syntax.WordPart) string {
	var word strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word.WriteString(part.Value)
		case *syntax.SglQuoted:
			word.WriteString(part.Value)
		case *syntax.DblQuoted:
			word.WriteString(spell(part.Parts))
		default:
			word.WriteString(".")
		}
	}
	return word.String()
}
