package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

// result is what the script returns.
type result struct {
	Status        string          `json:"status" enum:"complete,blocked,budget-limited,stalled"`
	RoundsStarted int             `json:"roundsStarted"`
	Report        json.RawMessage `json:"report" type:"object"`
	Check         *wire.Check     `json:"check,omitzero" doc:"of the last round; a completion without one was only reported"`
}

func (c config) conclude(_ wire.WorkflowRequest, run wire.WorkflowResult) (none sdk.Conclusion[result], _ error) {
	r, err := sdk.Decode[result](run.Value)
	switch {
	case run.StopReason == wire.Halted:
		return none, c.failure("the Ralph loop ended as halted (%s): %s", run.Halt, run.Error)
	case run.StopReason != wire.Completed || err != nil:
		return none, c.failure("the Ralph loop ended as %s: %s", run.StopReason, run.Error)
	}
	header := headline(r, run.RunID)
	if header == "" {
		return none, c.roundFailure(run, r)
	}
	text := header + "\nFinal report:\n" + sdk.Pretty(r.Report)
	if r.Check != nil && !r.Check.Passed {
		text += fmt.Sprintf("\nThe check failed (%s): %s\n%s", r.Check.Ending, r.Check.Command, r.Check.Output)
	}
	return sdk.Conclusion[result]{Result: r, Text: c.bound(text)}, nil
}

// headline is empty if the last round failed.
func headline(r result, runID string) string {
	rounds, resume := sdk.Count(r.RoundsStarted, "round"), " Run "+runID+" can be resumed."
	switch {
	case r.Status == "complete" && r.Check != nil:
		return "Ralph completed after " + rounds + ", verified by the user's check."
	case r.Status == "complete":
		return "Ralph worker reported completion after " + rounds + "."
	case r.Status == "blocked":
		return "Ralph worker reported a blocker after " + rounds + "." + resume
	case r.Status == "stalled":
		const why = ": the last ones changed neither the workspace nor the report."
		return "Ralph stalled after " + rounds + why + resume
	case r.Status == "budget-limited" && r.Check != nil:
		return "Ralph reached its limit of " + rounds + "; the last worker claimed completion, but the check failed."
	case r.Status == "budget-limited":
		return "Ralph reached its limit of " + rounds + "; the last worker reported that work remains."
	}
	return ""
}

func (c config) roundFailure(run wire.WorkflowResult, r result) error {
	cause, handoff := "no cause was given", "There was no earlier handoff."
	for _, failure := range run.Failures {
		cause = fmt.Sprintf("%s: %s", failure.Cause.Code, failure.Cause.Message)
	}
	if string(r.Report) != "null" {
		handoff = "Last good handoff:\n" + sdk.Pretty(r.Report)
	}
	const format = "Ralph round %d failed (%s). Run %s can be resumed.\n%s"
	return c.failure(format, r.RoundsStarted, cause, run.RunID, handoff)
}

func (c config) failure(format string, args ...any) error {
	return errors.New(c.bound(fmt.Sprintf(format, args...)))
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
