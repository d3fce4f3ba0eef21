// Package todo lets a model keep a list of its tasks for people to follow.
package todo

import (
	"context"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Written logs a list, which replaces the one before it.
const Written session.Type[List] = "todo/write"

// List is all of an agent's tasks.
type List struct {
	Todos []Item `json:"todos"`
}

// Item is one task.
type Item struct {
	Content string `json:"content" doc:"One short imperative line."`
	Status  string `json:"status" enum:"pending,in_progress,completed"`
}

type config struct {
	AllowParallelInProgress bool `json:"allowParallelInProgress" doc:"whether several tasks may be in progress at once"`
}

type summary struct {
	List
	Counts struct {
		Pending    int `json:"pending"`
		InProgress int `json:"inProgress"`
		Completed  int `json:"completed"`
	} `json:"counts"`
}

// Plugin registers todo_write.
func Plugin() plugin.Definition {
	defaults := config{AllowParallelInProgress: true}
	return plugin.Define("tool-todo", defaults, func(c *cordis.Context, config config) error {
		limit := "Only one task may be in_progress at a time."
		if config.AllowParallelInProgress {
			limit = "Several may be in_progress if they really run at once."
		}
		return tools.Key.Use(c).Register(c, tools.Define(tools.Tool{
			Name:    "todo_write",
			Display: wire.Shows(wire.TaskTool),
			Description: "Keep a task list that the user can follow, for work of three or more steps. " +
				"Send the whole list each time. " +
				"Mark a task in_progress as you start it and completed as soon as it is done. " + limit,
			ReadOnly: true,
		}, config.write, func(_ List, s summary) string {
			return fmt.Sprintf("Updated todo list: %d pending, %d in progress, %d completed.",
				s.Counts.Pending, s.Counts.InProgress, s.Counts.Completed)
		}))
	}, tools.Key)
}

func (c config) write(_ context.Context, call *tools.Call, list List) (s summary, err error) {
	if call.Agent == nil {
		return s, tools.Denied.Errorf("a todo list belongs to an agent, and none is calling")
	}
	seen := map[string]bool{}
	for i, item := range list.Todos {
		item.Content = strings.TrimSpace(item.Content)
		if item.Content == "" {
			return s, tools.InvalidArgs.Errorf("todos[%d].content must not be blank", i)
		} else if seen[item.Content] {
			return s, tools.InvalidArgs.Errorf("todos[%d] has duplicate content: %q", i, item.Content)
		}
		seen[item.Content] = true
		s.Todos = append(s.Todos, item)
		switch item.Status {
		case "pending":
			s.Counts.Pending++
		case "in_progress":
			s.Counts.InProgress++
		default:
			s.Counts.Completed++
		}
	}
	if s.Counts.InProgress > 1 && !c.AllowParallelInProgress {
		return s, tools.InvalidArgs.Errorf("at most one task may be in_progress, and %d are", s.Counts.InProgress)
	}
	return s, Written.Append(call.Agent.Session(), s.List)
}
