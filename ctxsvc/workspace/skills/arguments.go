package skills

import (
	"regexp"
	"strconv"
	"strings"
)

// Fill returns the content with what a person typed after the name in the place of $ARGUMENTS.
// In a command, $1 and $ARGUMENTS[0] are the first word of that. A command that uses $0 counts from there.
func (s *Skill) Fill(arguments string) string {
	if !s.IsCommand {
		return strings.ReplaceAll(s.Content, "$ARGUMENTS", arguments)
	}
	words := splitWords(arguments)
	first := 1
	if regexp.MustCompile(`\$0($|[^\w.]|\.\D|\.$)`).MatchString(s.Content) {
		first = 0
	}
	placeholder := regexp.MustCompile(`\$ARGUMENTS(\[\d+\])?|\$\d+(\.\d+)?\b`)
	return placeholder.ReplaceAllStringFunc(s.Content, func(found string) string {
		if found == "$ARGUMENTS" {
			return arguments
		}
		index, isIndexed := strings.CutPrefix(found, "$ARGUMENTS")
		at, err := strconv.Atoi(strings.Trim(index, "$[]"))
		if !isIndexed {
			at -= first
		}
		if err != nil || at < 0 || at >= len(words) {
			return found // It may be a price, or part of a script.
		}
		return words[at]
	})
}

// splitWords keeps quoted words together. People type prose here, so a lone apostrophe is no error.
func splitWords(arguments string) (words []string) {
	word := regexp.MustCompile(`["“]([^"”]*)["”]|'([^']*)'|([^\s\p{Zs}]+)`)
	for _, match := range word.FindAllStringSubmatch(arguments, -1) {
		words = append(words, match[1]+match[2]+match[3])
	}
	return words
}
