package project

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/yamlfile"
)

const (
	settingsPath = ".dsh/settings.yaml"
	modelSection = "agent-default-model"
)

type settings struct {
	Sections map[string]json.RawMessage
	document *yamlfile.Document
}

// checking has the plugin that a section belongs to say what is wrong with it.
const checking cordis.Parallel[section] = "project/checking"

type section struct {
	name  string
	value json.RawMessage
}

// parseSettings keeps a section that is wrong, since to skip it would lift what it forbids.
func (s *Service) parseSettings(path, content string) (reading Reading, _ error) {
	document, err := yamlfile.Parse(path, []byte(content))
	if err != nil {
		return reading, err
	}
	// The other sections hold for a whole process, which may serve several projects.
	known := []string{modelSection, "sandbox", "shell-env"}
	parsed := settings{map[string]json.RawMessage{}, document}
	for _, name := range slices.Sorted(maps.Keys(document.Values)) {
		if !slices.Contains(known, name) {
			const format = "%s: %q is ignored, since a project can set only %s"
			reading.Problems = append(reading.Problems, fmt.Sprintf(format, path, name, strings.Join(known, ", ")))
			continue
		}
		if document.Values[name] == nil {
			continue
		}
		value, err := jsonx.Marshal(document.Values[name])
		if err != nil {
			return reading, document.Locate(err, name)
		}
		if err := checking.Run(context.Background(), s.c, section{name, value}); err != nil {
			reading.Problems = append(reading.Problems, "work fails until this is mended: "+document.Locate(err, name).Error())
		}
		parsed.Sections[name] = value
		reading.Lines = append(reading.Lines, name+": "+string(value))
	}
	reading.Value = parsed
	return reading, nil
}

// check reports a section that cannot be a C, as an effect of c.
func check[C any](c *cordis.Context, name string) error {
	return checking.On(c, func(_ context.Context, s section) (err error) {
		if s.name == name {
			_, err = plugin.Overlay(*new(C), s.value)
		}
		return err
	})
}

// Bind lays a section of a project's trusted settings over the user's. The agent may be nil.
func Bind[C any](c *cordis.Context, name string, users func() (C, error)) func(*agent.Agent) (C, error) {
	_ = check[C](c, name) // It fails only once c has ended.
	return func(a *agent.Agent) (C, error) {
		config, err := users()
		service, ok := Key.Get(c)
		if err != nil || !ok {
			return config, err
		}
		section, document := service.section(a, name)
		if section == nil {
			return config, nil
		}
		if config, err = plugin.Overlay(config, section); err != nil {
			return config, document.Locate(err, name)
		}
		return config, nil
	}
}

func (s *Service) section(a *agent.Agent, name string) (json.RawMessage, *yamlfile.Document) {
	file := s.InForce(a).File(settingsPath)
	if file == nil {
		return nil, nil
	}
	parsed, _ := file.Value.(settings) // An empty or broken file has none.
	return parsed.Sections[name], parsed.document
}

// chooseModel moves a new session to the project's model, unless somebody has chosen another.
func (s *Service) chooseModel(_ context.Context, a *agent.Agent) error {
	section, document := s.section(a, modelSection)
	defaults, hasDefaults := agent.DefaultsKey.Get(s.c)
	models, hasModels := llm.Key.Get(s.c)
	if section == nil || !hasDefaults || !hasModels {
		return nil
	}
	users, err := defaults()
	if err != nil {
		return err
	}
	_, chosen := agent.ModelChosen.Last(a.Session())
	_, begun := session.StepStart.Last(a.Session())
	if now := a.Selection(); chosen || begun || now.Provider != users.Provider || now.Model != users.Model {
		return nil
	}
	wanted, err := plugin.Overlay(agent.Options{}, section)
	if err == nil {
		_, err = a.Choose(models, wanted)
	}
	if err != nil {
		return document.Locate(err, modelSection)
	}
	return nil
}
