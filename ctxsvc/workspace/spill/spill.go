// Package spill keeps what is too long to show a model where the model can read it.
package spill

import (
	"context"
	"errors"
	"io"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Key is the service of the profile's own world.
const Key cordis.Key[Store] = "spillStore"

// LimitKey is the size in bytes above which a tool's result is cut and saved. A tool that
// saves its own output stays within it, so that a model is given one file and not two.
const LimitKey cordis.Key[int] = "spillLimit"

// Store keeps files for agents, among those of its world. Each is private to the
// conversation that it was made in.
type Store interface {
	// Create returns a new file, at a path that ends with name and that the agent's tools can read.
	Create(ctx context.Context, a *agent.Agent, name string) (File, error)
	// Dirs returns the directory that holds all the files, and those in it that an
	// agent, which may be nil, may read. They need not exist.
	Dirs(a *agent.Agent) (root string, own []string)
}

// File is a saved result that is being written. It outlives the context that it was made with.
type File interface {
	io.WriteCloser
	// Name returns the file's path.
	Name() string
	// Remove removes the file, whether or not it has been closed.
	Remove() error
}

// Save keeps a text, and returns the sentences that tell the agent's model where it is.
func Save(ctx context.Context, store Store, a *agent.Agent, name, text string) (directions string, err error) {
	file, err := store.Create(ctx, a, name)
	if err != nil {
		return "", err
	}
	_, err = io.WriteString(file, text)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, file.Remove())
	}
	const advice = "Use read with offset and limit, or grep, on that path."
	return "The full result is stored at " + file.Name() + ". " + advice, nil
}
