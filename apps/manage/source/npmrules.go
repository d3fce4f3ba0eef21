package source

import (
	"regexp"
	"slices"
	"strings"
)

// inGitsWords rewrites an ignore file so that git's matcher reads it as npm does.
func inGitsWords(file string) string {
	var rules []string
	afterCatchAll := 0 // A folder is opened there, so that a later rule can still close it.
	for line := range strings.Lines(strings.TrimPrefix(file, "\uFEFF")) {
		line = strings.TrimLeft(strings.TrimRight(line, "\r\n"), " \t")
		for _, rule := range expandBraces(line) {
			if kept, isKept := strings.CutPrefix(rule, "!"); isKept && afterCatchAll > 0 {
				rules = slices.Insert(rules, afterCatchAll, foldersAbove(kept)...)
			}
			rules = append(rules, rule)
			if rule == "*" || rule == "**" || rule == "**/*" {
				afterCatchAll = len(rules)
			}
		}
	}
	return strings.Join(rules, "\n")
}

// foldersAbove returns rules that keep the way to a pattern open, since git never looks into an ignored folder.
func foldersAbove(pattern string) (rules []string) {
	names := strings.Split(strings.Trim(pattern, "/"), "/")
	for depth := 1; depth < len(names); depth++ {
		rules = append(rules, "!/"+strings.Join(names[:depth], "/")+"/")
	}
	return rules
}

// expandBraces turns *.{pem,key} into a rule for each.
func expandBraces(rule string) (rules []string) {
	at := regexp.MustCompile(`\{[^{}]*,[^{}]*\}`).FindStringIndex(rule)
	if at == nil {
		return []string{rule}
	}
	for choice := range strings.SplitSeq(rule[at[0]+1:at[1]-1], ",") {
		rules = append(rules, expandBraces(rule[:at[0]]+choice+rule[at[1]:])...)
	}
	return rules
}
