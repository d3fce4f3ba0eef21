package family

import "slices"

// Family is a session or a run, and all that belongs to it.
type Family struct {
	ID        string `json:"id"`
	Kind      string `json:"kind"` // session, run, or orphans: the subagents of a session that is gone
	Title     string `json:"title,omitzero"`
	UpdatedAt int64  `json:"updatedAt"` // This is when any member was last active.
	Logs      int    `json:"logs"`

	Members []string `json:"-"`
}

const orphans = "orphans"

// Prunable returns the orphans, and the families that were last active by cutoff.
func (f *Index) Prunable(cutoff int64) (found []Family) {
	for _, head := range f.heads() {
		family, readable := f.describe(head)
		if readable && (family.Kind == orphans && !f.unsure || family.UpdatedAt <= cutoff) {
			found = append(found, family)
		}
	}
	return found
}

// heads returns what belongs to nothing else. A run stands for a caller that did nothing else.
func (f *Index) heads() (heads []string) {
	var runs, sessions, absent []string
	for _, s := range f.list {
		id, owner := s.Header.ID, s.Header.ParentSession
		if f.runs[id] {
			owner = f.beganBy[id]
		}
		_, ownerStored := f.stored[owner]
		switch {
		case f.runs[id] && (owner == "" || slices.Contains(f.parts[id], owner)):
			runs = append(runs, id)
		case !f.runs[id] && !f.isChild(s.Header):
			sessions = append(sessions, id)
		case !ownerStored:
			absent = append(absent, owner)
		}
	}
	taken := map[string]bool{}
	for _, id := range slices.Concat(runs, sessions, absent) {
		if taken[id] {
			continue
		}
		heads = append(heads, id)
		for _, member := range f.of(id) {
			taken[member] = true
		}
	}
	return heads
}

// describe also reports whether all of the family can be read. If not, its age is unknown.
func (f *Index) describe(head string) (family Family, readable bool) {
	family = Family{ID: head, Kind: orphans, Title: f.stored[head].Title, Members: f.of(head)}
	for _, id := range family.Members {
		member, ok := f.stored[id]
		if !ok {
			continue
		}
		if member.Problem != "" {
			return family, false
		}
		family.Logs++
		family.UpdatedAt = max(family.UpdatedAt, member.UpdatedAt)
		if f.runs[id] {
			family.Kind = "run"
		}
	}
	if _, ok := f.stored[head]; ok && !f.runs[head] {
		family.Kind = "session"
	}
	return family, true
}
