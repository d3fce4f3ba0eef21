// Package commands holds the slash commands that people type. A command runs
// without a model turn, and its output never reaches the model.
package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service.
const Key cordis.Key[*Service] = "commands"

// The codes of a line that names no command, and of one whose flags cannot be read.
const (
	Unknown  fault.Code = "UNKNOWN_COMMAND"
	BadFlags fault.Code = "BAD_FLAGS"
)

// Each use of a command is logged as a pair.
const (
	// Began logs that a slash command began.
	Began session.Type[Use] = "command/run"
	// Ended logs how a slash command ended.
	Ended session.Type[Use] = "command/done"
)

// Use is a command that was typed, or its outcome.
type Use struct {
	ID     string `json:"commandId"`
	Name   string `json:"name,omitzero"`
	Input  string `json:"args,omitzero"`
	Output string `json:"text,omitzero"`
	Kind   string `json:"kind,omitzero"` // success or error
	// These let a front end put Output in another language.
	Code   fault.Code `json:"code,omitzero"`
	Params []string   `json:"params,omitzero"`
}

// Command is something that a person can type as /name.
type Command struct {
	Name        string
	Description string
	Usage       string // what may follow the name
	// Run gets the trimmed rest of the line.
	Run func(ctx context.Context, a *agent.Agent, input string) (output string, err error)
}

// Service holds the commands.
type Service struct{ commands cordis.Registry[Command] }

// Plugin provides [Key].
func Plugin() plugin.Definition {
	return plugin.Simple("commands", func(c *cordis.Context) error { return Key.Provide(c, new(Service)) })
}

// Register adds a command to c's scope, as an effect of c.
func (s *Service) Register(c *cordis.Context, command Command) error {
	if name, _, ok := Parse("/" + command.Name); !ok || name != command.Name {
		return fmt.Errorf("command name %q must be lower-case letters, digits, _ and -", command.Name)
	}
	return s.commands.Add(c, "command", command.Name, command)
}

// List returns the commands that an agent, or with nil every agent, has, by name.
func (s *Service) List(a *agent.Agent) []Command {
	var scope *cordis.Scope
	if a != nil {
		scope = a.Context().Scope()
	}
	byName := func(a, b Command) int { return strings.Compare(a.Name, b.Name) }
	return slices.SortedFunc(slices.Values(s.commands.View(scope)), byName)
}

// Parse splits a line that has the form of a command. A path such as /etc/hosts
// does not.
func Parse(line string) (name, input string, ok bool) {
	name, ok = strings.CutPrefix(strings.TrimSpace(line), "/")
	if end := strings.IndexFunc(name, unicode.IsSpace); end >= 0 {
		name, input = name[:end], strings.TrimSpace(name[end:])
	}
	name = strings.ToLower(name)
	return name, input, ok && name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-") == ""
}

// Run carries out a line that a person typed to a.
func (s *Service) Run(ctx context.Context, a *agent.Agent, line string) (output string, err error) {
	return s.RunOnce(ctx, a, uuid.NewString(), line)
}

// NoSuch is the error for a name that is not among the known ones.
func NoSuch(name string, known []string) error {
	return Unknown.Errorf("there is no command /%s (available: %s)", name, "/"+strings.Join(known, ", /"))
}

// RunOnce is [Service.Run], but does nothing if the log has a use with this id already.
func (s *Service) RunOnce(ctx context.Context, a *agent.Agent, id, line string) (output string, err error) {
	name, input, _ := Parse(line)
	command, _, ok := s.commands.Lookup(a.Context().Scope(), name)
	if !ok {
		var known []string
		for _, command := range s.List(a) {
			known = append(known, command.Name)
		}
		return "", NoSuch(name, known)
	}
	if repeated, err := begin(a.Session(), Use{ID: id, Name: name, Input: input}); repeated || err != nil {
		return "", err
	}
	var said fault.Message
	defer func() {
		done := Use{ID: id, Kind: "success", Output: output}
		if err != nil {
			done.Kind, done.Output = "error", err.Error()
			said = fault.MessageOf(err)
		}
		if said.Code != fault.Unknown {
			done.Code, done.Params = said.Code, said.Params
		}
		err = errors.Join(err, Ended.Append(a.Session(), done), a.Session().Flush())
	}()
	defer cordis.Recover(&err)
	return command.Run(context.WithValue(agent.With(ctx, a), outputKey{}, &said), a, input)
}

type outputKey struct{}

// Say returns a message as the output of the command that ctx runs, which is logged with its code.
func Say(ctx context.Context, message fault.Message) string {
	if said, ok := ctx.Value(outputKey{}).(*fault.Message); ok {
		*said = message
	}
	return message.Text
}

func begin(log *session.Session, use Use) (repeated bool, err error) {
	err = log.Update(func(tx *session.Tx) error {
		repeated = slices.ContainsFunc(tx.Seqs(string(Began)), func(seq int) bool {
			earlier, _ := Began.Read(tx.Events()[seq]) // One that cannot be read has no id.
			return earlier.ID == use.ID
		})
		if repeated {
			return nil
		}
		_, err := Began.Add(tx, use)
		return err
	})
	return repeated, err
}
