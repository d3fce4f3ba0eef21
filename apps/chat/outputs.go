package chat

import (
	"io"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
)

const (
	// latestBytes is how much is kept of a running command's output.
	latestBytes = 4 << 10
	// usersCall stands for the id of a command that the user gave with "!".
	usersCall = "!"
)

// outputs has the latest output of the commands that are running. It is safe for concurrent use.
type outputs struct {
	tails sync.Map // from callKey to *subprocess.Tail
}

type callKey struct{ session, call string }

// Watch keeps what a call's command prints, until that has ended.
func (o *outputs) Watch(sessionID, callID string) (echo io.Writer, ended func()) {
	key, latest := callKey{sessionID, callID}, &subprocess.Tail{Limit: latestBytes}
	o.tails.Store(key, latest)
	return latest, func() { o.tails.Delete(key) }
}

func (o *outputs) of(sessionID, callID string) string {
	if latest, ok := o.tails.Load(callKey{sessionID, callID}); ok {
		return latest.(*subprocess.Tail).String()
	}
	return ""
}
