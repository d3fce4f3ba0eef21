// Package settings serves the user's settings.yaml, whose sections are laid over
// the config of rows and take effect without a restart.
package settings

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/dsh-go/dsh/ctxsvc/host/compat"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/yamlfile"
)

// Key is the service.
const Key cordis.Key[*Service] = "settings"

// Updated names a bound namespace whose resolved value has changed.
const Updated cordis.Emit[string] = "settings/updated"

// resolving asks whoever bound a section's namespace what the section would
// resolve to. Being an event, it works whichever plugin is mounted first.
const resolving cordis.Bail[section, json.RawMessage] = "settings/resolve"

// binding asks which namespace is laid over the config of the row with an id.
const binding cordis.Bail[string, string] = "settings/binding"

// Service holds the last good version of each section.
type Service struct {
	c        *cordis.Context
	file     yamlfile.File
	sections atomic.Pointer[map[string]*section]
}

type section struct {
	namespace string
	value     any                // nil if the user has set nothing
	document  *yamlfile.Document // nil if the value is not from the file
}

// Plugin provides [Key].
func Plugin() plugin.Definition {
	defaults := yamlfile.Config{Path: "settings.yaml", Watch: true}
	return plugin.Define("settings-file", defaults, func(c *cordis.Context, config yamlfile.Config) error {
		s := &Service{c: c}
		s.file.Accept = s.accept
		if err := s.file.Open(c, launch.Key.Use(c).Home, config); err != nil {
			return err
		}
		return Key.Provide(c, s)
	}, launch.Key)
}

// Bind returns a function that gives rowConfig with the user's section laid over
// it, or rowConfig alone while there is no settings service. Call it at each
// use; it does no I/O, and its result is shared and must not be changed. It fails
// only if the section has been invalid since before it was bound.
func Bind[C any](c *cordis.Context, namespace string, rowConfig C) func() (C, error) {
	// This fails only if c is being undone, and then nothing is left to answer for.
	_ = resolving.On(c, func(s section) (*json.RawMessage, error) {
		if s.namespace != namespace {
			return nil, nil
		}
		config, err := overlay(rowConfig, s)
		if err != nil {
			return nil, err
		}
		return new(json.RawMessage(jsonx.Must(config))), nil
	}, cordis.Global)
	_ = binding.On(c, func(row string) (*string, error) {
		if row != c.Instance().Name() {
			return nil, nil
		}
		return &namespace, nil
	}, cordis.Global)

	type result struct {
		from   *section
		config C
		err    error
	}
	var cached atomic.Pointer[result]
	return func() (C, error) {
		service, ok := Key.Get(c)
		if !ok {
			return rowConfig, nil
		}
		current := (*service.sections.Load())[namespace]
		if current == nil {
			return rowConfig, nil
		}
		last := cached.Load()
		if last == nil || last.from != current {
			last = &result{from: current}
			if last.config, last.err = overlay(rowConfig, *current); last.err != nil {
				last.err = Invalid.Errorf("%w", last.err)
			}
			cached.Store(last)
		}
		return last.config, last.err
	}
}

func overlay[C any](base C, s section) (C, error) {
	if s.value == nil {
		return base, nil
	}
	raw, err := jsonx.Marshal(s.value)
	if err == nil {
		base, err = plugin.Overlay(base, compat.Strip(s.namespace, raw))
	}
	if err != nil && s.document != nil {
		err = s.document.Locate(err, s.namespace)
	}
	return base, err
}

func (s *Service) section(namespace string) section {
	if current := (*s.sections.Load())[namespace]; current != nil {
		return *current
	}
	return section{namespace: namespace}
}

// accept takes each section on its own, so that a mistake in one does not hold
// back the others.
func (s *Service) accept(document *yamlfile.Document) (announce func(), _ error) {
	next := map[string]*section{}
	for namespace, value := range document.Values {
		next[namespace] = &section{namespace, value, document}
	}
	if s.sections.CompareAndSwap(nil, &next) {
		return nil, nil
	}
	for namespace := range *s.sections.Load() {
		if next[namespace] == nil {
			next[namespace] = &section{namespace: namespace}
		}
	}
	var changed []string
	for _, namespace := range slices.Sorted(maps.Keys(next)) {
		old := s.section(namespace)
		before, wasInvalid := resolving.Run(s.c, old)
		after, err := resolving.Run(s.c, *next[namespace])
		switch {
		case err != nil && wasInvalid == nil:
			s.c.Logger().Warn("an edit is ignored and the last good settings stay in use", "error", err)
			next[namespace] = &old
		case after != nil && (before == nil || !bytes.Equal(*before, *after)):
			changed = append(changed, namespace)
		}
	}
	s.sections.Store(&next)
	return func() {
		for _, namespace := range changed {
			Updated.Notify(s.c, namespace)
		}
	}, nil
}
