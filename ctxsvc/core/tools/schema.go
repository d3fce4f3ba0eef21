package tools

import (
	"bytes"
	"encoding/json"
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

// prepareLenient can always wait, since it refuses nothing.
func (s *lazySchema) prepareLenient(raw json.RawMessage) {
	s.compiled = sync.OnceValues(func() (*schema.Schema, error) { return schema.CompileLenient(raw), nil })
}

func (t *Tool) prepareSchemas() error {
	if t.LenientSchemas {
		t.parameters.prepareLenient(t.Parameters)
		t.output.prepareLenient(t.Output)
		return nil
	}
	if err := t.parameters.prepare(t.Parameters, schema.CompileObject); err != nil {
		return err
	}
	return t.output.prepare(t.Output, schema.Compile)
}
