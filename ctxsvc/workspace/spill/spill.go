// Package spill keeps what is too long to show a model where the model can read it.
package spill

import (
	"errors"
	"os"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Key is the service.
const Key cordis.Key[Store] = "spillStore"

// LimitKey is the size in bytes above which a tool's result is cut and saved. A tool that
// saves its own output stays within it, so that a model is given one file and not two.
const LimitKey cordis.Key[int] = "spillLimit"

// Store keeps files for agents. Each is private to the conversation that it was made in.
type Store interface {
	// Create returns a new file, at a path that ends with name and that the agent's tools can read.
	Create(a *agent.Agent, name string) (*os.File, error)
	// Dirs returns the directory that holds all the files, and those in it that an
	// agent, which may be nil, may read. They need not exist.
	Dirs(a *agent.Agent) (root string, own []string)
}

// Save keeps a text, and returns the sentences that tell the agent's model where it is.
func Save(store Store, a *agent.Agent, name, text string) (directions string, err error) {
	file, err := store.Create(a, name)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return "The full result is stored at " + file.Name() + ". Use read with offset and limit, or grep, on that path.", nil
}
