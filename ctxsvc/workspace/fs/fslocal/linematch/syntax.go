package linematch

import (
	"errors"
	"strings"
)

// translate rewrites what ripgrep and package syntax read differently.
func translate(expression string) (string, error) {
	var out strings.Builder
	inClass := false
	for rest := expression; rest != ""; {
		token := rest[:1]
		switch {
		case token == `\` && len(rest) > 1:
			token = rest[:2]
			if token == `\u` && len(rest) >= 6 && rest[2] != '{' {
				rest = `\u{` + rest[2:6] + "}" + rest[6:]
			}
		case inClass && strings.HasPrefix(rest, "[:") && strings.Contains(rest, ":]"):
			token = rest[:strings.Index(rest, ":]")+2]
		case inClass && strings.HasPrefix(rest, "&&"):
			return "", errors.New("intersecting character classes with && is not supported")
		case inClass:
			inClass = token != "]"
		case token == "[":
			inClass = true
			token = rest[:len(rest)-len(strings.TrimPrefix(strings.TrimPrefix(rest[1:], "^"), "]"))]
		}
		out.WriteString(unicodeEscape(token, inClass))
		rest = rest[len(token):]
	}
	return out.String(), nil
}

func unicodeEscape(token string, inClass bool) string {
	var members string
	switch token {
	case `\u`:
		return `\x`
	case `\<`, `\>`: // the start and the end of a word
		if inClass {
			return token
		}
		return `\b`
	case `\d`:
		return `\p{Nd}`
	case `\D`:
		return `\P{Nd}`
	case `\w`, `\W`:
		members = `\pL\pM\p{Nd}\p{Pc}`
	case `\s`, `\S`:
		members = `\s\v\x85\pZ`
	default:
		return token
	}
	switch negated := token[1] < 'a'; {
	case inClass && negated:
		return token
	case inClass:
		return members
	case negated:
		return "[^" + members + "]"
	}
	return "[" + members + "]"
}
