package subagent

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// Child is an entry of a listing.
type Child struct {
	ID       string `json:"id"`
	ParentID string `json:"parentId"`
	Depth    int    `json:"depth"` // 1 for a direct child
	Mode     string `json:"mode,omitzero"`
	Label    string `json:"label,omitzero"`
	// Status is running, idle (in memory) or ready (stored); or, for a child that
	// cannot be read, corrupt, unsupported or unavailable.
	Status string `json:"status"`
}

// List returns the subagents of a session, oldest first, and if asked those of
// all its descendants, each after its parent. It loads no agent.
func (s *Service) List(ctx context.Context, id string, descendants bool) ([]Child, error) {
	return s.list(ctx, id, 1, descendants, map[string]bool{id: true})
}

func (s *Service) list(
	ctx context.Context, id string, depth int, descendants bool, seen map[string]bool,
) (children []Child, _ error) {
	headers, err := s.childHeaders(id)
	if err != nil {
		return nil, err
	}
	for _, header := range headers {
		if ctx.Err() != nil || seen[header.ID] { // Imported logs may claim any lineage.
			continue
		}
		seen[header.ID] = true
		if header.Origin == session.OriginSubagent {
			children = append(children, s.entry(header, depth))
		}
		if descendants {
			below, err := s.list(ctx, header.ID, depth+1, true, seen)
			if err != nil {
				return nil, err
			}
			children = append(children, below...)
		}
	}
	return children, context.Cause(ctx)
}

func (s *Service) childHeaders(id string) ([]session.Header, error) {
	// The live ones come first, since a child is stored before it stops being live.
	headers := map[string]session.Header{}
	for _, a := range s.agents.All() {
		if header := a.Session().Header(); header.ParentSession == id {
			headers[header.ID] = header
		}
	}
	stored, err := s.sessions.Store().List(session.Query{Parent: id})
	for _, summary := range stored {
		headers[summary.Header.ID] = summary.Header
	}
	return slices.SortedFunc(maps.Values(headers), func(a, b session.Header) int {
		return cmp.Or(cmp.Compare(a.CreatedAt, b.CreatedAt), cmp.Compare(a.ID, b.ID))
	}), err
}

func (s *Service) entry(header session.Header, depth int) Child {
	_, descriptor, err := s.describe(header.ID)
	child := Child{
		ID:       header.ID,
		ParentID: header.ParentSession,
		Depth:    depth,
		Mode:     descriptor.Mode,
		Label:    descriptor.Label,
		Status:   "ready",
	}
	switch live := s.agents.Get(header.ID); {
	case errors.Is(err, session.Corrupt):
		child.Status = "corrupt"
	case errors.Is(err, session.Unsupported):
		child.Status = "unsupported"
	case err != nil:
		child.Status = "unavailable"
	case live != nil:
		child.Status = string(live.Status())
	}
	return child
}

// describe reads what a child is from its own part of its log.
func (s *Service) describe(id string) (header session.Header, descriptor Descriptor, err error) {
	header, events, err := s.sessions.Inspect(id)
	if err != nil {
		return header, descriptor, err
	}
	for _, e := range slices.Backward(events) {
		if !Described.Is(e) || e.Seq < header.SeedLength {
			continue
		}
		if descriptor, _ = Described.Read(e); descriptor.Version != descriptorVersion {
			return header, Descriptor{}, session.Unsupported.Errorf("its descriptor has version %d", descriptor.Version)
		}
		if err := jsonx.Strict(e.Data, &descriptor); err != nil {
			return header, Descriptor{}, session.Corrupt.Errorf("its descriptor is damaged: %w", err)
		}
		return header, descriptor, nil
	}
	return header, descriptor, session.Corrupt.Errorf("it has no descriptor")
}
