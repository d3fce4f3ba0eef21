package loader

import "github.com/dsh-go/dsh/runtime/cordis"

// Reloaded announces each reload that changed or refused anything.
const Reloaded cordis.Emit[Report] = "hmr/reload"

// Report is the outcome of a reload.
type Report struct {
	Changes []string
	Err     error // why the patch files were refused, which left the rows as they were
}

func changes(before, after []*entry) (notes []string) {
	old := byID(before)
	for _, e := range after {
		was := old[e.row.ID]
		delete(old, e.row.ID)
		switch {
		case e.instance == nil:
			if was != nil && was.instance != nil {
				notes = append(notes, "stopped "+e.row.ID)
			}
		case was == nil || was.instance == nil:
			notes = append(notes, "started "+e.describe())
		case !e.sameAs(was):
			notes = append(notes, "updated "+e.describe())
		}
	}
	for _, e := range before {
		if old[e.row.ID] != nil && e.instance != nil {
			notes = append(notes, "removed "+e.row.ID)
		}
	}
	return notes
}
