package sandboxpolicy

import (
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// choices are the part of a policy that does not depend on the machine.
type choices struct {
	Mode    sandbox.Mode `json:"mode"`
	Access  Access       `json:"access"`
	Invalid string       `json:"invalid,omitzero"`
}

// Export implements [sandbox.Portable].
func (s *service) Export(a *agent.Agent) []byte {
	access, err := s.access(a)
	chosen := choices{Mode: s.Mode(a), Access: access}
	if err != nil {
		chosen.Invalid = err.Error()
	}
	return jsonx.Must(chosen)
}

// Import implements [sandbox.Portable].
func (s *service) Import(a *agent.Agent, exported []byte) error {
	chosen, err := jsonx.Decode[choices](exported)
	if err == nil {
		s.imported.Store(a, chosen)
	}
	return err
}

func (s *service) forget(a *agent.Agent) error {
	s.imported.Delete(a)
	return nil
}

func (s *service) access(a *agent.Agent) (Access, error) {
	found, ok := s.imported.Load(a)
	if !ok {
		return s.settings(a)
	}
	chosen := found.(choices)
	if chosen.Invalid != "" {
		return Access{}, errors.New(chosen.Invalid)
	}
	return chosen.Access, nil
}
