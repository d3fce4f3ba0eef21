package session

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// ForkOptions are the choices of [Service.Fork].
type ForkOptions struct {
	ID string // of the new session; a fresh one if empty
	// Boundary is the seq of the last event to copy. If nil, that is the last of
	// the log, or the end of the last good turn of a damaged log.
	Boundary *int
	// Cwd is where the fork works if damage has cost the source its directory.
	Cwd string
}

// Forked describes a new fork.
type Forked struct {
	Header Header
	Damage error // what is wrong with the source past the boundary, if anything
}

// Fork stores a new session that starts with the events of a live or stored
// one. [Service.Resume] opens it. It keeps the source's origin and depth, and has
// no permission that the source has lost since, so that forking gains no authority.
func (s *Service) Fork(source string, options ForkOptions) (Forked, error) {
	header, events, damage := s.Inspect(source)
	if damage != nil && !errors.Is(damage, Corrupt) {
		return Forked{}, damage
	}
	good, err := Verify(header, events)
	if errors.Is(err, Unsupported) {
		return Forked{}, err
	}
	damage = cmp.Or(damage, err)
	seed, err := cut(source, events[:good], options.Boundary, damage)
	if err != nil {
		return Forked{}, err
	}

	now := time.Now().UnixMilli()
	header.ID = cmp.Or(options.ID, NewID())
	header.CreatedAt = now
	header.Plugin = "" // A fork belongs to whoever made it, so the plugin can neither read nor prompt it.
	header.ParentSession, header.SeedLength = source, len(seed)
	if damage != nil {
		header.Cwd = cmp.Or(header.Cwd, options.Cwd)
	}
	// One end of seed is enough. It is logged afresh, since its time makes the fork the latest session.
	if len(seed) > 0 && EndSeed.Is(seed[len(seed)-1]) {
		seed = seed[:len(seed)-1]
	}
	if slices.ContainsFunc(events[header.SeedLength:], confines) { // Any part of an imported log is imported.
		seed = confine(seed, now)
	}
	seed = narrow(seed, events, now)
	seed = append(slices.Clip(seed), Event{Type: string(EndSeed), Seq: len(seed), Time: now, Data: []byte("{}")})
	return Forked{header, damage}, s.put(header, seed, ImagesOf(s.store, source))
}

// cut returns the events through boundary, which must lie between turns.
func cut(source string, good []Event, boundary *int, damage error) ([]Event, error) {
	switch {
	case boundary != nil && *boundary >= len(good) && damage != nil:
		return nil, InvalidBoundary.Errorf("cannot fork at event %d: %w", *boundary, damage)
	case boundary != nil && (*boundary < 0 || *boundary >= len(good)):
		return nil, InvalidBoundary.Errorf("session %s has no event %d: its last is %d", source, *boundary, len(good)-1)
	case boundary != nil:
		good = good[:*boundary+1]
	case damage != nil:
		for len(good) > 0 && !TurnEnd.Is(good[len(good)-1]) {
			good = good[:len(good)-1]
		}
		if len(good) == 0 {
			return nil, Corrupt.Errorf("there is no good turn to fork from: %w", damage)
		}
	}
	for _, e := range slices.Backward(good) {
		if TurnEnd.Is(e) {
			break
		} else if TurnStart.Is(e) {
			const message = "event %d of session %s is inside the turn that starts at event %d: fork between turns"
			return nil, OpenTurn.Errorf(message, len(good)-1, source, e.Seq)
		}
	}
	return good, nil
}
