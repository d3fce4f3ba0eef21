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

// takeFlag finds one of the launcher's flags among a profile's flags, where people put it as they do --model.
func takeFlag(name string, args []string) (flag, rest []string) {
	if len(args) == 0 || !strings.HasPrefix(args[0], "-") {
		return nil, args
	}
	for i, argument := range args {
		end := i + 1
		switch {
		case argument == "--":
			return nil, args
		case argument == name && end < len(args):
			end++
		case !strings.HasPrefix(argument, name+"="):
			continue
		}
		return args[i:end], slices.Concat(args[:i], args[end:])
	}
	return nil, args
}
