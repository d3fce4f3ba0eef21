package jsplugin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sourcemap/sourcemap"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	magic  = "//dsh:bundle "
	format = 1

	// programName is what stack traces call a bundle's code.
	programName = "<plugin>"
)

// IsBundle reports whether data is a result of [Bundle].
func IsBundle(data []byte) bool { return bytes.HasPrefix(data, []byte(magic)) }

// header is a bundle's first line. The rest is an async function, whose own first line has no source.
type header struct {
	Format      int               `json:"format"`
	Entry       string            `json:"entry"`
	Version     string            `json:"version,omitzero"`
	Description string            `json:"description,omitzero"`
	Files       map[string][]byte `json:"files,omitzero"` // The script may read these as its own.
	Map         json.RawMessage   `json:"map"`
}

func (h header) join(code string) []byte {
	h.Format = format
	return slices.Concat([]byte(magic), jsonx.Must(h), []byte("\n"), []byte(code))
}

func split(bundle []byte) (h header, code string, _ error) {
	first, rest, _ := bytes.Cut(bytes.TrimPrefix(bundle, []byte(magic)), []byte("\n"))
	if err := jsonx.Unmarshal(first, &h); err != nil {
		return h, "", wasm.Unloadable.Errorf("its first line is damaged: build or install it again")
	}
	if h.Format != format {
		return h, "", wasm.Unloadable.Errorf("it is a bundle of format %d, and this dsh reads format %d: "+
			"build it again, or change the version of dsh", h.Format, format)
	}
	return h, string(rest), nil
}

// origins finds where a bundle's code was written. Most runs never ask, so the map is parsed late.
type origins struct {
	raw    []byte
	parsed *sourcemap.Consumer
}

// of takes a line of esbuild's output and a column, both from 1. Code that esbuild added has no origin.
func (o *origins) of(line, column int) string {
	if o.parsed == nil {
		var err error
		if o.parsed, err = sourcemap.Parse("", o.raw); err != nil {
			return ""
		}
	}
	file, _, line, column, ok := o.parsed.Source(line, column-1)
	if !ok || file == starterName {
		return ""
	}
	return fmt.Sprintf("%s:%d:%d", file, line, column+1)
}

// inStack returns the innermost place of a stack trace that is the author's, or else a dependency's.
func (o *origins) inStack(stack string) (found string) {
	for _, match := range regexp.MustCompile(programName+`:(?: Line )?(\d+):(\d+)`).FindAllStringSubmatch(stack, 50) {
		line, _ := strconv.Atoi(match[1])
		column, _ := strconv.Atoi(match[2])
		place := o.of(line-1, column)
		if isOwn(place) {
			return place
		}
		if found == "" {
			found = place
		}
	}
	return found
}

func isOwn(place string) bool { return place != "" && !strings.Contains(place, "node_modules/") }

// at words a place for the end of a message.
func at(place string) string {
	if place == "" {
		return ""
	}
	return " (at " + place + ")"
}
