// Package credentials finds secrets by name, so that config never holds one.
package credentials

import (
	"maps"
	"strings"
	"sync/atomic"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/yamlfile"
)

// Key is the service.
const Key cordis.Key[*Service] = "credentials"

// FileName is the file in the home that stores secrets.
const FileName = ".credentials.yaml"

// The codes of refused writes.
const (
	Shadowed fault.Code = "CREDENTIAL_SHADOWED"
	Invalid  fault.Code = "INVALID_CREDENTIAL"
)

// Source is where a secret was found. It is empty if there is none.
type Source string

// The sources, strongest first.
const (
	FromEnv        Source = "env"
	FromFile       Source = "file"
	FromProjectEnv        = Source(launch.FromProjectEnv)
	FromUserEnv           = Source(launch.FromUserEnv)
)

// Service adds the stored secrets to those of the environment.
type Service struct {
	env  *launch.Env
	file yamlfile.File
	refs atomic.Pointer[map[string]string]
}

// Plugin provides [Key]. The file is always [FileName] in the home, where the
// sandbox hides it.
func Plugin() plugin.Definition {
	type config struct {
		Watch bool `json:"watch,omitempty" doc:"apply outside edits while running"`
	}
	return plugin.Define("credentials-local", config{Watch: true}, func(c *cordis.Context, config config) error {
		info := launch.Key.Use(c)
		s := &Service{env: info.Env}
		s.file.Private = true
		s.file.Accept = func(document *yamlfile.Document) (func(), error) {
			refs, err := readRefs(document)
			if err == nil {
				s.refs.Store(&refs)
			}
			return nil, err
		}
		if err := s.file.Open(c, info.Home, yamlfile.Config{Path: FileName, Watch: config.Watch}); err != nil {
			return err
		}
		return Key.Provide(c, s)
	}, launch.Key)
}

// Lookup finds a secret for a plugin that injects [launch.Key]. Without the
// service it looks in the environment only. Call it at each use; it does no I/O.
func Lookup(c *cordis.Context, name string) (string, Source) {
	if s, ok := Key.Get(c); ok {
		return s.Lookup(name)
	}
	return lookup(launch.Key.Use(c).Env, "", name)
}

// Lookup returns a secret and where it is from. An empty value is absent.
func (s *Service) Lookup(name string) (string, Source) {
	return lookup(s.env, (*s.refs.Load())[name], name)
}

// Stored returns the secrets in the file, by name.
func (s *Service) Stored() map[string]string { return maps.Clone(*s.refs.Load()) }

func lookup(env *launch.Env, stored, name string) (string, Source) {
	env.MarkSecret(name)
	switch value, source := env.Lookup(name); {
	case value != "" && source == launch.FromProcess:
		return value, FromEnv
	case stored != "":
		return stored, FromFile
	case value != "":
		return value, Source(source)
	}
	return "", ""
}

// Set stores a secret, unless the inherited environment would hide it.
func (s *Service) Set(name, value string) error {
	if err := s.check(name, value); err != nil {
		return err
	}
	return s.edit(func(refs map[string]any) { refs[name] = value })
}

// Suppose is [Service.Set] in memory alone, for a tree that is booted to try a secret out.
func (s *Service) Suppose(name, value string) error {
	if err := s.check(name, value); err != nil {
		return err
	}
	refs := map[string]string{}
	maps.Copy(refs, *s.refs.Load())
	refs[name] = value
	s.refs.Store(&refs)
	return nil
}

func (s *Service) check(name, value string) error {
	switch _, source := s.Lookup(name); {
	case !IsName(name) || isSection(name):
		return Invalid.Errorf("the name of a credential %s", NameRule)
	case strings.TrimSpace(value) == "":
		return Invalid.Errorf("the value for %s is empty", name)
	case source == FromEnv:
		return Shadowed.Errorf("%s is set in the environment that started dsh, "+
			"which would hide a stored value: unset it there first", name)
	}
	return nil
}

// Unset removes a stored secret, if there is one.
func (s *Service) Unset(name string) error {
	return s.edit(func(refs map[string]any) { delete(refs, name) })
}

func (s *Service) edit(change func(refs map[string]any)) error {
	return s.file.Edit(func(document *yamlfile.Document) error {
		if _, err := readRefs(document); err != nil {
			return err
		}
		if isFlat(document) {
			change(document.Values)
			return nil
		}
		refs, ok := document.Values["refs"].(map[string]any)
		if !ok {
			refs = map[string]any{}
		}
		change(refs)
		document.Values["version"], document.Values["refs"] = 1, refs
		return nil
	})
}

// NameRule says, as a predicate, what [IsName] checks.
const NameRule = "must be the name of an environment variable, such as MY_API_KEY, and not the secret itself"

// IsName reports whether name could be that of an environment variable.
func IsName(name string) bool {
	const digits, letters = "0123456789", "_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, digits+letters) == ""
}
