package undo

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// readers write no file, whatever their arguments.
var readers = strings.Fields(`[ basename cat cd cmp cut date df diff dirname du echo false grep head jq ls nl od
	printf pwd readlink realpath sha256sum stat tail test tr true type uname wc which`)

// readingGit lists the commands of git that leave the working tree alone.
var readingGit = strings.Fields(`blame branch diff grep log ls-files remote rev-parse show status`)

// onlyReads reports whether a script surely changes no file. Most of an agent's commands are such,
// and they need no snapshot. It is no guard: the sandbox holds a command whatever this says.
func onlyReads(script string) bool {
	if len(script) > maxInput {
		return false
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return false
	}
	reads := true
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			reads = reads && len(node.Assigns) == 0 && callReads(node.Args)
		case *syntax.Redirect:
			reads = reads && redirectReads(node)
		case *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block, *syntax.IfClause, *syntax.ForClause, *syntax.TestClause:
		case syntax.Command:
			reads = false
		}
		return reads
	})
	return reads
}

func redirectReads(r *syntax.Redirect) bool {
	target := r.Word.Lit()
	return target == "/dev/null" || r.Op == syntax.DplOut && (target == "1" || target == "2") ||
		slices.Contains([]syntax.RedirOperator{syntax.RdrIn, syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc}, r.Op)
}

func callReads(words []*syntax.Word) bool {
	program := words[0].Lit()
	if slices.Contains(readers, program) {
		return true
	}
	var args []string
	for _, word := range words[1:] {
		arg, ok := spelling(word.Parts)
		if !ok {
			return false
		}
		args = append(args, arg)
	}
	switch program {
	case "rg":
		return !anyBegins(args, "--pre", "--hostname-bin")
	case "find":
		return !anyBegins(args, "-delete", "-exec", "-ok", "-fprint", "-fls")
	case "uniq": // A second operand is its output.
		return !slices.ContainsFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	case "sort", "tree":
		return !slices.ContainsFunc(args, func(arg string) bool { return arg != "" && arg[0] == '-' && strings.Contains(arg, "o") })
	case "sed": // Only as a pager, such as sed -n 10,20p.
		return len(args) > 1 && args[0] == "-n" && printsLines(args[1]) && !anyBegins(args[2:], "-")
	case "git":
		return gitReads(args)
	}
	return false
}

func printsLines(sedScript string) bool {
	return regexp.MustCompile(`^([\d,$; p]|/[^/\\]*/)*$`).MatchString(sedScript)
}

func gitReads(args []string) bool {
	switch {
	case len(args) == 0:
		return false
	case args[0] == "--no-pager":
		return gitReads(args[1:])
	case args[0] == "-C" && len(args) > 1:
		return gitReads(args[2:])
	}
	return slices.Contains(readingGit, args[0]) && !anyBegins(args, "--ou", "--op", "-O")
}

// spelling returns a word without its quotes and backslashes, unless it takes a value from elsewhere.
func spelling(parts []syntax.WordPart) (word string, ok bool) {
	for _, part := range parts {
		var piece string
		switch part := part.(type) {
		case *syntax.Lit:
			piece, ok = strings.ReplaceAll(part.Value, `\`, ""), !strings.HasPrefix(part.Value, "{")
		case *syntax.SglQuoted:
			piece, ok = part.Value, !part.Dollar
		case *syntax.DblQuoted:
			piece, ok = spelling(part.Parts)
		default:
			ok = false
		}
		if !ok {
			return "", false
		}
		word += piece
	}
	return word, true
}

func anyBegins(args []string, prefixes ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(arg, prefix) })
	})
}
