package hooks

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/dsh-go/dsh/ctxsvc/workspace/project"
)

// These map the programs that run another, and those that run a script, to their options that take a value.
var (
	wrappers = map[string]string{
		"exec": "-a", "command": "", "nohup": "", "nice": "-n", "env": "-u -C", "timeout": "-k -s",
		"xargs": "-I -n -P -d -L -a", "npx": "-p --package",
	}
	interpreters = map[string]string{
		".": "", "source": "", "sh": "-o -O", "python": "-X -W", "uv": "--with --python -p --project",
		"node": "", "deno": "", "bun": "", "tsx": "", "ruby": "-I", "perl": "-I", "php": "-d",
	}
)

// scripts lists the files that a command runs, by path or through an interpreter.
// Its other arguments are data, which a formatter or the agent may change.
func scripts(command string) (paths []string) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil // The shell will say what is wrong with it.
	}
	var dir string
	for node := range syntax.Preorder(parsed) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		var words []string
		for _, arg := range call.Args {
			words = append(words, spell(arg.Parts, false))
		}
		if len(words) == 2 && words[0] == "cd" {
			dir = path.Join(dir, words[1])
		}
		for _, script := range runBy(words) {
			// After a cd it may be either, since a path from the root is spelt as a relative one.
			if paths = addNew(paths, script); dir != "" && dir != "." {
				paths = addNew(paths, path.Join(dir, script))
			}
		}
	}
	return paths
}

func addNew(paths []string, path string) []string {
	if slices.Contains(paths, path) {
		return paths
	}
	return append(paths, path)
}

// runBy returns the files that one call may run.
func runBy(words []string) []string {
	setting := regexp.MustCompile(`^(run|\w+=.*|[\d.]+[smh]?)$`) // Such as those of uv, env and timeout.
	var interpreter string
	var valued []string
	for i := 0; i < len(words); i++ {
		word, name, hasNext := words[i], programName(words[i]), i+1 < len(words)
		_, wraps := wrappers[name]
		_, interprets := interpreters[name]
		switch {
		case wraps:
			interpreter, valued = "", strings.Fields(wrappers[name])
		case interprets:
			interpreter, valued = name, strings.Fields(interpreters[name])
		case interpreter == "sh" && endsInOption(word, "-c") && hasNext:
			return scripts(words[i+1])
		case interpreter == "python" && word == "-m" && hasNext:
			return project.ModuleFiles(words[i+1])
		case slices.ContainsFunc(valued, func(option string) bool { return endsInOption(word, option) }):
			i++
		case i > 0 && (strings.HasPrefix(word, "-") || setting.MatchString(word)):
		case interpreter != "" || strings.Contains(word, "/"):
			return []string{word}
		default:
			return nil
		}
	}
	return nil
}

func programName(word string) string {
	switch name := path.Base(word); {
	case name == "bash" || name == "zsh" || name == "dash":
		return "sh"
	case strings.TrimRight(name, "0123456789.") == "python":
		return "python"
	default:
		return name
	}
}

// endsInOption reports whether a word is an option, or a group of letters with that last, such as -euo.
func endsInOption(word, option string) bool {
	isGroup := len(option) == 2 && len(word) > 2 && word[0] == '-' && word[1] >= 'a' && word[1] <= 'z'
	return word == option || isGroup && strings.HasSuffix(word, option[1:])
}

// spell returns a word without its quotes. It takes what the shell would expand for the project's root,
// which is what $CLAUDE_PROJECT_DIR, $PWD and $(git rev-parse --show-toplevel) give.
func spell(parts []syntax.WordPart, quoted bool) string {
	var word strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if quoted {
				word.WriteString(part.Value)
			} else {
				word.WriteString(strings.ReplaceAll(part.Value, `\`, ""))
			}
		case *syntax.SglQuoted:
			word.WriteString(part.Value)
		case *syntax.DblQuoted:
			word.WriteString(spell(part.Parts, true))
		default:
			word.WriteString(".")
		}
	}
	return word.String()
}
