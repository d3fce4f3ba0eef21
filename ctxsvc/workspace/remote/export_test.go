package remote

import "github.com/dsh-go/dsh/ctxsvc/workspace/world"

// RoundTrips counts the replies that have been waited for from a world's machine.
func RoundTrips(w world.World) int64 { return w.Files.(*files).machine.roundTrips.Load() }
