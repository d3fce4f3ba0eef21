package launcher

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/presets"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// checkPermission fails unless --permission will be obeyed. Presets are known only after the boot.
func (l *Launcher) checkPermission(c *cordis.Context) error {
	if l.permission == "" {
		return nil
	}
	service, ok := presets.Key.Get(c)
	if !ok {
		return errors.New("--permission needs the permission row, which this profile does not run")
	}
	table := service.List()
	if _, ok := table[l.permission]; !ok {
		names := strings.Join(slices.Sorted(maps.Keys(table)), ", ")
		return fmt.Errorf("--permission must be one of %s, not %.80q", names, l.permission)
	}
	return nil
}
