package plugindata

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/dsh-go/dsh/internal/lockwait"
)

const leasePoll = 250 * time.Millisecond

// Lease takes a place for as long as this process wants it, however long another has it first.
// In that case it calls waiting once, with what is known of the other. A dead process holds no lease.
func (p Place) Lease(ctx context.Context, waiting func(holder string)) (release func() error, _ error) {
	if err := os.MkdirAll(filepath.Dir(p.Path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(p.Path)
	locked, err := lock.TryLock()
	if err == nil && !locked {
		waiting(lockwait.Holder(p.Path))
		_, err = lock.TryLockContext(ctx, leasePoll)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", p.Path, err)
	}
	return lock.Close, nil
}
