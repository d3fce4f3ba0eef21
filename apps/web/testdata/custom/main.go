// A dsh with two plugins of its own: one provides a service, and the other needs it and can run only once.
package main

import (
	"errors"
	"sync/atomic"

	"github.com/dsh-go/dsh/apps/launcher"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const colour cordis.Key[string] = "colour"

func main() {
	var mounted atomic.Bool
	launcher.Main(
		plugin.Simple("palette", func(c *cordis.Context) error { return colour.Provide(c, "blue") }),
		plugin.Simple("painter", func(*cordis.Context) error {
			if mounted.Swap(true) {
				return errors.New("mounted twice")
			}
			return nil
		}, colour),
	)
}
