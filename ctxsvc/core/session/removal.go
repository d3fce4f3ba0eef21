package session

import "slices"

// Removal deletes many sessions together, which is far quicker than one at a time.
// Follow the last with [Store.Scrub].
type Removal struct {
	service *Service
	leases  map[string]Writer
	ids     []string
}

// NewRemoval returns an empty removal, which must be closed.
func (s *Service) NewRemoval() *Removal { return &Removal{service: s, leases: map[string]Writer{}} }

// Add takes in sessions that go together, which need not be stored. It fails with [Locked],
// and takes in none, if any is open or a head has grown since its summary was made. Nobody
// can open the heads until the removal is closed. The subagents, which may be too many to
// lease at once, are only checked.
func (r *Removal) Add(heads []Summary, subagents []string) error {
	for _, head := range heads {
		if err := r.lease(head); err != nil {
			return err
		}
	}
	for _, id := range subagents {
		lease, err := r.service.store.Acquire(id)
		if err != nil {
			return err
		}
		_ = lease.Close() // Nothing was written.
	}
	for _, head := range heads {
		r.ids = append(r.ids, head.Header.ID)
	}
	r.ids = append(r.ids, subagents...)
	return nil
}

func (r *Removal) lease(seen Summary) error {
	id, store := seen.Header.ID, r.service.store
	if r.leases[id] == nil {
		lease, err := store.Acquire(id)
		if err != nil {
			return err
		}
		r.leases[id] = lease
	}
	// One that cannot be described is damaged or gone, and may be deleted all the same.
	if now, err := store.Stat(id); err == nil && now.UpdatedAt > seen.UpdatedAt {
		return Locked.Errorf("session %s has just been used by another dsh", id)
	}
	return nil
}

// Commit deletes what was added. The heads go last, so that they can be deleted again
// if it is cut short.
func (r *Removal) Commit() error {
	ids := r.ids
	r.ids = nil
	if len(ids) == 0 {
		return nil
	}
	slices.Reverse(ids)
	if err := r.service.store.DeleteAll(ids); err != nil {
		return err
	}
	return Deleted.Emit(r.service.c, ids)
}

// Close gives up the leases.
func (r *Removal) Close() {
	for _, lease := range r.leases {
		_ = lease.Close() // Nothing was written.
	}
}
