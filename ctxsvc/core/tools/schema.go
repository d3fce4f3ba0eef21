package tools

import (
	"bytes"
	"encoding/json"
	"errors"
	"sync"

	"github.com/dsh-go/dsh/runtime/schema"
)

// lazySchema is compiled when it is first needed, since a run calls few of its tools.
type lazySchema struct {
	derived  json.RawMessage // set by Define, if it made the schema
	compiled func() (*schema.Schema, error)
}

// prepare refuses at once a schema that someone wrote. One that was derived from a
// Go type can wait.
func (s *lazySchema) prepare(raw json.RawMessage, compile func(json.RawMessage) (*schema.Schema, error)) (err error) {
	s.compiled = sync.OnceValues(func() (*schema.Schema, error) { return compile(raw) })
	if s.derived == nil || !bytes.Equal(s.derived, raw) {
		_, err = s.compiled()
	}
	return err
}

func (s *lazySchema) validate(value json.RawMessage) error {
	compiled, err := s.compiled()
	if err != nil {
		return err
	}
	return compiled.Validate(value)
}

func (t *Tool) prepareSchemas() error {
	return errors.Join(
		t.parameters.prepare(t.Parameters, schema.CompileObject),
		t.output.prepare(t.Output, schema.Compile),
	)
}
