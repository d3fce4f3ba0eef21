package js

import (
	"strings"

	"github.com/evanw/esbuild/pkg/api"
	"github.com/go-sourcemap/sourcemap"

	"github.com/dsh-go/dsh/internal/text"
)

// esbuild takes whole files, so it is given a body that calls the script's.
const (
	typedOpening = "return " + opening
	typedClosing = closing + "()"
)

// stripTypes makes the body JavaScript that goja can run.
func (s *source) stripTypes() (err error) {
	result := api.Transform(typedOpening+s.written+typedClosing, api.TransformOptions{
		Loader: api.LoaderTS, Sourcemap: api.SourceMapExternal, SourcesContent: api.SourcesContentExclude,
		LegalComments: api.LegalCommentsNone,
		Supported:     map[string]bool{"async-generator": false, "using": false, "decorators": false},
	})
	if len(result.Errors) > 0 {
		problem := result.Errors[0]
		if problem.Location == nil {
			return Syntax.Errorf("SyntaxError: %s", problem.Text)
		}
		at := problem.Location
		column := len([]rune(at.LineText[:min(at.Column, len(at.LineText))]))
		advice := s.advice(problem.Text + "\n" + strings.TrimPrefix(at.LineText, typedOpening))
		return s.errorAt(unwrapped(at.Line, column+1, typedOpening), text.Clip(problem.Text, 300)+advice)
	}
	s.body = string(result.Code)
	s.origins, err = sourcemap.Parse("", result.Map)
	return err
}

// origin returns where a place in the body was written. Code that esbuild added has none.
func (s *source) origin(at place) (_ place, ok bool) {
	if s.origins == nil {
		return at, true
	}
	_, _, line, column, ok := s.origins.Source(at.line, at.column-1)
	return unwrapped(line, column+1, typedOpening), ok && line <= strings.Count(s.written, "\n")+1
}
