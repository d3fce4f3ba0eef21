package gitdir

import (
	"errors"
	"strings"
)

// ErrSyntax is the error of a config file that git would refuse.
var ErrSyntax = errors.New("not a git config file")

// Entry is one variable of a config file. Section and Name are in lower case.
type Entry struct {
	Section, Subsection, Name, Value string
	// Start and End are where its name and value lie in the file.
	Start, End int
}

// Key is the entry's name as git config takes it.
func (e Entry) Key() string {
	if e.Subsection == "" {
		return e.Section + "." + e.Name
	}
	return e.Section + "." + e.Subsection + "." + e.Name
}

// MaxIncludeDepth is git's own limit.
const MaxIncludeDepth = 10

// IsInclude reports whether the entry's value names another config file.
func (e Entry) IsInclude() bool {
	return e.Name == "path" && (e.Section == "include" || e.Section == "includeif")
}

// ReadConfig returns the entries of a file, as far as it can be read.
func ReadConfig(path string) []Entry {
	content, _ := ReadFile(path, MaxFileBytes)
	entries, _ := ParseConfig(string(content))
	return entries
}

// ParseConfig follows git's own grammar, since an entry that only git saw would escape
// review. With an error it returns the entries before the mistake.
func ParseConfig(text string) (entries []Entry, _ error) {
	if strings.Contains(text, "\x00") {
		return nil, ErrSyntax
	}
	p := parser{text: text, at: len(text) - len(strings.TrimPrefix(text, "\uFEFF"))}
	var entry Entry
	for p.at < len(text) {
		ok := true
		switch c := p.next(); {
		case isSpace(c) || c == '\n':
		case c == '#' || c == ';':
			p.skipLine()
		case c == '[':
			entry.Section, entry.Subsection, ok = p.header()
		case 'a' <= c|0x20 && c|0x20 <= 'z':
			p.at--
			entry.Start = p.at
			entry.Name = p.word("-")
			if entry.Value, ok = p.value(); ok {
				entry.End = p.at
				entries = append(entries, entry)
			}
		default:
			ok = false
		}
		if !ok {
			return entries, ErrSyntax
		}
	}
	return entries, nil
}

type parser struct {
	text string
	at   int
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' }

// next reads CRLF, and the end of the text, as a line feed.
func (p *parser) next() byte {
	if p.at == len(p.text) {
		return '\n'
	}
	if strings.HasPrefix(p.text[p.at:], "\r\n") {
		p.at++
	}
	p.at++
	return p.text[p.at-1]
}

func (p *parser) nextAfterSpace() byte {
	for {
		if c := p.next(); !isSpace(c) {
			return c
		}
	}
}

func (p *parser) skipLine() {
	line, _, _ := strings.Cut(p.text[p.at:], "\n")
	p.at = min(p.at+len(line)+1, len(p.text))
}

func (p *parser) word(punctuation string) string {
	start := p.at
	const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	rest := strings.TrimLeft(p.text[start:], alphanumerics+punctuation)
	p.at = len(p.text) - len(rest)
	return strings.ToLower(p.text[start:p.at])
}

// header reads [section], [section.subsection] or [section "subsection"].
func (p *parser) header() (section, subsection string, ok bool) {
	full := []byte(p.word("-."))
	c := p.nextAfterSpace()
	if c == '"' {
		full = append(full, '.')
		for c = p.next(); c != '"'; c = p.next() {
			if c == '\\' {
				c = p.next()
			}
			if c == '\n' {
				return "", "", false
			}
			full = append(full, c)
		}
		c = p.next()
	}
	section, subsection, _ = strings.Cut(string(full), ".")
	return section, subsection, c == ']'
}

// value reads the rest of an entry, with its line end.
func (p *parser) value() (_ string, ok bool) {
	if c := p.nextAfterSpace(); c != '=' {
		return "true", c == '\n'
	}
	var value []byte
	quoted, kept := false, 0 // The count kept leaves out trailing space.
	for {
		switch c := p.next(); {
		case c == '\n':
			return string(value[:kept]), !quoted
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value[:kept]), true
		case !quoted && isSpace(c):
			if len(value) > 0 {
				value = append(value, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\':
			c = p.next()
			if at := strings.IndexByte(`tbn\"`, c); at >= 0 {
				value = append(value, "\t\b\n\\\""[at])
			} else if c != '\n' {
				return "", false
			}
		default:
			value = append(value, c)
		}
		kept = len(value)
	}
}
