package subagenttool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type receipt struct {
	MessageID string `json:"messageId"`
}

// continuing is answered by each delegation tool with which an agent can start continuable children.
const continuing cordis.Bail[*agent.Agent, struct{}] = "subagent/continuing"

// forParents keeps a tool from the children that can have no background subagents of their own.
func forParents(tool tools.Tool) tools.Tool {
	tool.Usable = func(a *agent.Agent) bool {
		if a.Owner() == nil {
			return true
		}
		answer, _ := continuing.Run(a.Context(), a) // Its listeners cannot fail.
		return answer != nil
	}
	return tool
}

// forAgents is [tools.Define] for a tool that acts for its calling agent.
func forAgents[A, V any](
	name, description string, run func(context.Context, *tools.Call, A) (V, error), render func(A, V) string,
) tools.Tool {
	tool := tools.Tool{Name: name, Description: description}
	tool.Display = wire.Shows(wire.DelegateTool, "message", "output", "agent_id")
	return tools.Define(tool, func(ctx context.Context, call *tools.Call, args A) (value V, _ error) {
		if call.Agent == nil {
			return value, errNoAgent(call)
		}
		return run(ctx, call, args)
	}, render)
}

// ControlPlugin registers send_message and interrupt_agent.
func ControlPlugin() plugin.Definition {
	type message struct {
		SubagentID string `json:"subagent_id"`
		Message    string `json:"message"`
	}
	type target struct {
		AgentID string `json:"agent_id"`
	}
	type acceptance struct {
		Accepted bool `json:"accepted"`
	}
	return plugin.Simple("tool-subagent-control", func(c *cordis.Context) error {
		subagents := subagent.Key.Use(c)
		send := forAgents("send_message", "Give a background subagent of yours its next turn. "+
			"It remembers its earlier work, and you get its answer when it settles.",
			func(ctx context.Context, call *tools.Call, args message) (receipt, error) {
				m := subagent.Task(call.Agent, args.Message)
				return receipt{m.ID}, subagents.Followup(ctx, call.Agent, args.SubagentID, m)
			},
			func(args message, _ receipt) string {
				return "The message is queued for subagent " + args.SubagentID + "."
			})
		interrupt := forAgents("interrupt_agent", "Stop the current turn of a background subagent or its descendant. "+
			"send_message can continue it.",
			func(_ context.Context, call *tools.Call, args target) (acceptance, error) {
				return acceptance{true}, subagents.Interrupt(args.AgentID, call.Agent)
			},
			func(args target, _ acceptance) string { return "Asked agent " + args.AgentID + " to stop." })
		return tools.Key.Use(c).Register(c, forParents(send), forParents(interrupt))
	}, subagent.Key, tools.Key)
}

// ListPlugin registers list_agents.
func ListPlugin() plugin.Definition {
	type query struct {
		Scope string `json:"scope,omitzero" enum:"children,descendants"`
	}
	return plugin.Simple("tool-subagent-list-agents", func(c *cordis.Context) error {
		list := func(ctx context.Context, call *tools.Call, q query) ([]subagent.Child, error) {
			children, err := subagent.Key.Use(c).List(ctx, call.Agent.ID(), q.Scope == "descendants")
			isOneShot := func(child subagent.Child) bool { return child.Mode == subagent.OneShot }
			return slices.DeleteFunc(children, isOneShot), err
		}
		render := func(q query, children []subagent.Child) string {
			lines := make([]string, len(children))
			for i, child := range children {
				lines[i] = fmt.Sprintf("%s [%s]", child.ID, child.Status)
				if q.Scope == "descendants" {
					lines[i] += fmt.Sprintf(" parent=%s depth=%d", child.ParentID, child.Depth)
				}
				lines[i] += " — " + text.Line(child.Label, 200)
			}
			return cmp.Or(strings.Join(lines, "\n"), "(no subagents)")
		}
		const description = "List your background subagents: running, idle, or ready (stored, and woken by " +
			"send_message). Do not poll."
		return tools.Key.Use(c).Register(c, forParents(forAgents("list_agents", description, list, render)))
	}, subagent.Key, tools.Key)
}

const reportGuidance = "The agent that started you does not see your work. Before you finish, " +
	"send it one self-contained account with the " +
	"report tool. Report earlier too when a finding changes what it should do. Reporting does not end your turn."

// ReportPlugin gives each continuable child the tool report.
func ReportPlugin() plugin.Definition {
	type config struct {
		ReportDelivery string `json:"reportDelivery,omitzero" enum:"next-step,quiet" doc:"quiet does not wake an idle parent"`
	}
	type report struct {
		Output string `json:"output" doc:"What the other agent needs to know, complete in itself."`
	}
	return plugin.Define("tool-subagent-report", config{"next-step"}, func(c *cordis.Context, config config) error {
		subagents := subagent.Key.Use(c)
		tool := forAgents("report", "Send a message to the agent that started you.",
			func(_ context.Context, call *tools.Call, args report) (receipt, error) {
				id, err := subagents.Report(call.Agent, args.Output, config.ReportDelivery == "quiet")
				return receipt{id}, err
			},
			func(report, receipt) string { return "The report is delivered." })
		return subagents.Contribute(c, func(child *cordis.Context) error {
			return errors.Join(
				tools.Key.Use(c).Register(child, tool),
				prompt.Key.Use(c).Section(child, prompt.Section{Name: "tool:report", Order: 117, Text: reportGuidance}),
			)
		})
	}, subagent.Key, tools.Key, prompt.Key)
}
