// Package text reads and shortens text that comes from outside.
package text

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileBytes bounds what [Read] accepts. It is far above any file or task
// that a person writes.
const MaxFileBytes = 8 << 20

// Read returns r's content as UTF-8, honouring a byte order mark.
func Read(r io.Reader) ([]byte, error) { return ReadUpTo(r, MaxFileBytes) }

// ReadUpTo is [Read] with another limit, a whole number of MiB.
func ReadUpTo(r io.Reader, limit int) ([]byte, error) {
	decoded := transform.NewReader(r, xunicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("larger than the limit of %d MiB", limit>>20)
	}
	return data, err
}

// ReadFile is [Read] for a file that a person saved.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// Inert replaces the characters that a terminal would obey, keeping line feeds
// and tabs.
func Inert(s string) string {
	return strings.Map(func(r rune) rune {
		isControl := unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
		if isControl && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n"))
}

// Clip shortens s to at most limit characters, ending it with … if it was cut.
func Clip(s string, limit int) string {
	count, cut := 0, 0
	for i := range s {
		count++
		if count == limit {
			cut = i
		} else if count > limit {
			return s[:cut] + "…"
		}
	}
	return s
}

// Line makes s one inert line of at most limit characters.
func Line(s string, limit int) string {
	return Clip(Inert(strings.Join(strings.Fields(s), " ")), limit)
}
