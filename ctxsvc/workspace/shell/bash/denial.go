package bash

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// denialLines is a writer that keeps, in lower case, the lines that have the words of a denial.
type denialLines struct {
	signatures []string
	found      []string // found holds the first lines, and the latest one.
	openLine   []byte
}

func (d *denialLines) Write(p []byte) (int, error) {
	const maxLines, maxLineBytes = 100, 8 << 10
	if len(d.signatures) == 0 {
		return len(p), nil
	}
	text := slices.Concat(d.openLine, p)
	end := bytes.LastIndexByte(text, '\n') + 1
	d.openLine = text[max(end, len(text)-maxLineBytes):]
	if lower := strings.ToLower(string(text[:end])); d.hasSignature(lower) {
		for line := range strings.Lines(lower) {
			if d.hasSignature(line) {
				d.found = append(d.found[:min(len(d.found), maxLines)], strings.Clone(strings.TrimSpace(line)))
			}
		}
	}
	return len(p), nil
}

func (d *denialLines) hasSignature(lower string) bool {
	return slices.ContainsFunc(d.signatures, func(signature string) bool {
		return strings.Contains(lower, strings.ToLower(signature))
	})
}

// lines is for when the stream has ended.
func (d *denialLines) lines() []string {
	_, _ = d.Write([]byte("\n"))
	return d.found
}

// denied tells from a command's output whether the sandbox refused it something. The kernel
// does not say, and a pipeline hides the exit code, so this goes by where and how the words appear.
func denied(command string, failed bool, stdout, stderr *denialLines) bool {
	lines, printed := stderr.lines(), stdout.lines()
	if len(lines) > 0 && failed {
		return true
	}
	if len(lines)+len(printed) == 0 {
		return false
	}
	bare := regexp.MustCompile(`\\.|'[^']*'|"(?:[^"\\]|\\.)*"`).ReplaceAllString(command, "_")
	programs, onlyShows := programsOf(bare)
	merged := strings.Contains(bare, "2>") || strings.Contains(bare, "&>") || strings.Contains(bare, "|&")
	// A test runner reports on stdout what went wrong.
	if merged || !onlyShows && (failed || strings.Contains(bare, "|")) {
		lines = slices.Concat(lines, printed)
	}
	message := errorMessage(stderr.signatures)
	return slices.ContainsFunc(lines, func(line string) bool {
		speaker, _, _ := strings.Cut(line, ": ")
		if onlyShows && speaker != "bash" && !slices.Contains(programs, speaker) {
			return false
		}
		return message.MatchString(line) && !strings.Contains(strings.ToLower(command), line)
	})
}

// errorMessage matches a signature where programs put an error of the system, unlike prose or source code.
func errorMessage(signatures []string) *regexp.Regexp {
	quoted := make([]string, len(signatures))
	for i, signature := range signatures {
		quoted[i] = regexp.QuoteMeta(signature)
	}
	return regexp.MustCompile(`(?i)(^|[:\]] |\()(` + strings.Join(quoted, "|") + `)($|[:,.)"]| \(os error| [@-] | at )`)
}

// programsOf returns the programs in a command that has no quotes, and whether all of them only show text.
func programsOf(command string) (programs []string, onlyShows bool) {
	viewers := strings.Fields("awk cat cd cut diff echo egrep find grep head jq less ls nl printf rg sed sort " +
		"strings tac tail tee tr true uniq wc zcat")
	gitViewers := strings.Fields("blame diff grep log show")
	command = regexp.MustCompile(`\d*>&\d*|&>`).ReplaceAllString(command, " ")
	onlyShows = true
	isOperator := func(r rune) bool { return strings.ContainsRune("|&;()`\n", r) }
	for _, simple := range strings.FieldsFunc(command, isOperator) {
		words := strings.Fields(simple)
		if len(words) == 0 {
			continue
		}
		programs = append(programs, words[0])
		showsHistory := words[0] == "git" && len(words) > 1 && slices.Contains(gitViewers, words[1])
		if !showsHistory && !slices.Contains(viewers, words[0]) || slices.Contains(words, "-exec") {
			onlyShows = false
		}
	}
	return programs, onlyShows
}
