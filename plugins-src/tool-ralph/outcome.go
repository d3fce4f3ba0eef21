package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

type outcome struct {
	RunID         string  `json:"runId"`
	JobID         string  `json:"jobId,omitzero" doc:"for a loop in the background, in place of what follows"`
	AgentsStarted int     `json:"agentsStarted,omitzero"`
	AgentsReused  int     `json:"agentsReused,omitzero"`
	Result        *result `json:"result,omitzero"`
	text          string
}

func (o outcome) String() string { return o.text }

// result is what the script returns.
type result struct {
	Status        string          `json:"status" enum:"complete,blocked,budget-limited,stalled"`
	RoundsStarted int             `json:"roundsStarted"`
	Report        json.RawMessage `json:"report" type:"object"`
	Check         *wire.Check     `json:"check,omitzero" doc:"of the last round; a completion without one was only reported"`
}

func (c config) conclude(run wire.WorkflowResult) (outcome, error) {
	var r result
	if run.StopReason == wire.Halted {
		run.StopReason += " (" + run.Halt + ")"
	}
	if run.StopReason != wire.Completed || json.Unmarshal(run.Value, &r) != nil {
		return outcome{}, errors.New(c.bound(fmt.Sprintf("the Ralph loop ended as %s: %s", run.StopReason, run.Error)))
	}
	var header string
	switch rounds, resume := sdk.Count(r.RoundsStarted, "round"), " Run "+run.RunID+" can be resumed."; {
	case r.Status == "complete" && r.Check != nil:
		header = "Ralph completed after " + rounds + ", verified by the user's check."
	case r.Status == "complete":
		header = "Ralph worker reported completion after " + rounds + "."
	case r.Status == "blocked":
		header = "Ralph worker reported a blocker after " + rounds + "." + resume
	case r.Status == "stalled":
		header = "Ralph stalled after " + rounds + ": the last ones changed neither the workspace nor the report." + resume
	case r.Status == "budget-limited" && r.Check != nil:
		header = "Ralph reached its limit of " + rounds + "; the last worker claimed completion, but the check failed."
	case r.Status == "budget-limited":
		header = "Ralph reached its limit of " + rounds + "; the last worker reported that work remains."
	default:
		return outcome{}, errors.New(c.bound(roundFailure(run, r, resume)))
	}
	text := header + "\nFinal report:\n" + sdk.Pretty(r.Report)
	if r.Check != nil && !r.Check.Passed {
		text += fmt.Sprintf("\nThe check failed (%s): %s\n%s", r.Check.Ending, r.Check.Command, r.Check.Output)
	}
	return outcome{RunID: run.RunID, AgentsStarted: run.AgentsStarted, AgentsReused: run.AgentsReused, Result: &r, text: c.bound(text)}, nil
}

func roundFailure(run wire.WorkflowResult, r result, resume string) string {
	cause, handoff := "no cause was given", "There was no earlier handoff."
	for _, failure := range run.Failures {
		cause = fmt.Sprintf("%s: %s", failure.Cause.Code, failure.Cause.Message)
	}
	if string(r.Report) != "null" {
		handoff = "Last good handoff:\n" + sdk.Pretty(r.Report)
	}
	return fmt.Sprintf("Ralph round %d failed (%s).%s\n%s", r.RoundsStarted, cause, resume, handoff)
}

// bound keeps text, with the marker of any cut, within maxResultChars.
func (c config) bound(text string) string {
	const marker, markerChars = "\n… [truncated]", 14
	if _, over := sdk.Cut(text, c.MaxResultChars); over != "" {
		text, _ = sdk.Cut(text, max(0, c.MaxResultChars-markerChars))
		text, _ = sdk.Cut(text+marker, c.MaxResultChars)
	}
	return text
}
