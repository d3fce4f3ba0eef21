package commands

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Flags holds the values of a command's flags, by name.
type Flags map[string]string

// ParseFlags takes the leading flags off input. Each of known is written like
// "--budget TOKENS". A misplaced or misspelt flag is refused, since as part of an
// objective it would limit nothing.
func ParseFlags(input string, known ...string) (flags Flags, rest string, err error) {
	if !strings.Contains(input, "--") {
		return nil, input, nil
	}
	var names []string
	for _, usage := range known {
		name, _, _ := strings.Cut(strings.TrimPrefix(usage, "--"), " ")
		names = append(names, regexp.QuoteMeta(name))
	}
	name := "--(" + strings.Join(names, "|") + ")"
	flag := regexp.MustCompile(`^` + name + `(?:=|\s+)('[^']*'|"[^"]*"|[^\s'"]+)(?:\s+|$)`)
	flags, rest = Flags{}, input
	for match := flag.FindStringSubmatch(rest); match != nil; match = flag.FindStringSubmatch(rest) {
		rest = rest[len(match[0]):]
		value := match[2]
		if value[0] == '\'' || value[0] == '"' {
			value = value[1 : len(value)-1]
		}
		flags[match[1]] = value
	}
	if literal, ok := strings.CutPrefix(rest, "-- "); ok {
		return flags, strings.TrimSpace(literal), nil
	}
	misspelt := strings.HasPrefix(rest, "--") || rest != input && strings.HasPrefix(rest, "-")
	misplaced := regexp.MustCompile(`\s` + name + `[\s=]`).MatchString(rest)
	if misspelt || misplaced {
		err = BadFlags.Errorf("the flags are %s, and they go first; put -- before an objective that only mentions one",
			strings.Join(known, ", "))
	}
	return flags, rest, err
}

// Number returns the value of a flag that counts something, or nil if it was not given.
func (f Flags) Number(name, unit string) (number *int, err error) {
	if value, given := f[name]; given {
		number = new(int)
		if *number, err = strconv.Atoi(value); err != nil {
			return nil, fmt.Errorf("--%s needs a whole number of %s, not %q", name, unit, value)
		}
	}
	return number, nil
}
