package transcript

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/fault"
)

// The codes of a command that ran and did not succeed. To a model, that is an ordinary result.
const (
	CommandFailed   fault.Code = "COMMAND_FAILED" // Its parameter is the exit code.
	CommandKilled   fault.Code = "COMMAND_KILLED" // Its parameter is the signal.
	CommandTimedOut fault.Code = "COMMAND_TIMED_OUT"
	CommandDenied   fault.Code = "COMMAND_DENIED" // The sandbox refused it something.
)

// LineCounts is the size of a change to a file.
type LineCounts struct {
	Added   int `json:"added"`
	Removed int `json:"removed"`
}

// result is what came of a tool call.
type result struct {
	text   string
	images []wire.Image
	failed bool
	code   fault.Code
	meta   any
}

// finishCall completes the item of a call.
func (t *Transcript) finishCall(id string, r result) {
	item := t.complete(id)
	item.Text, item.Failed, item.Code, item.Meta = r.text, r.failed, r.code, r.meta
	item.Images, item.Lines = r.images, lineCounts(r.meta)
	if r.failed && t.withdrawn[id] {
		item.Code = tools.Aborted // Nobody denied it.
	}
	delete(t.withdrawn, id)
	switch {
	case r.failed:
		item.Text = plain(r.text)
	case item.Call.Kind == wire.CommandTool:
		item.Code, item.Params = commandFailure(r.text)
		item.Failed = item.Code != ""
	case item.Name == "job_output": // A job whose end is read this way gets no notice.
		lastLine := r.text[strings.LastIndexByte(r.text, '\n')+1:]
		item.Code, item.Params = jobFailure(strings.TrimSuffix(strings.TrimPrefix(lastLine, "[status: "), "]"))
		item.Failed = item.Code != ""
	}
	if item.Call.Path == "" { // A file shows as it is.
		item.Text = AsPrinted(item.Text)
	}
}

// lineCounts returns nil if the size is not known, as that of a cut diff in an old log is not.
func lineCounts(meta any) *LineCounts {
	fields, _ := meta.(map[string]any)
	unified, _ := fields["diff"].(string)
	if added, ok := fields["added"].(float64); ok && unified != "" {
		removed, _ := fields["removed"].(float64)
		return &LineCounts{int(added), int(removed)}
	}
	if !strings.HasSuffix(unified, "\n") {
		return nil
	}
	added, removed := text.CountChanges(unified)
	return &LineCounts{added, removed}
}

// commandFailure reads the bracketed lines that end a command's result. They are what the
// model is told, and all that a log has of a call that a script made.
func commandFailure(output string) (code fault.Code, params []string) {
	for _, line := range slices.Backward(strings.Split(strings.TrimRight(output, "\n"), "\n")) {
		marker, closed := strings.CutSuffix(line, "]")
		if !closed || !strings.HasPrefix(marker, "[") {
			break
		}
		name, value, _ := strings.Cut(marker[1:], ": ")
		switch {
		case strings.HasPrefix(name, "timed out after "):
			return CommandTimedOut, nil
		case name == "sandbox" && strings.Contains(value, "access denied"):
			return CommandDenied, nil
		case code != "": // Only the reason for it can still come.
		case name == "killed by signal":
			code, params = CommandKilled, []string{value}
		case name == "exit code" && value != "0":
			code, params = CommandFailed, []string{value}
		}
	}
	return code, params
}

// jobFailure reads the status in a job's notice, such as "completed, exit code: 1".
func jobFailure(marker string) (code fault.Code, params []string) {
	switch status, detail, _ := strings.Cut(marker, ", "); status {
	case "failed":
		return fault.Unknown, nil
	case "killed":
		return tools.Aborted, nil
	default:
		return commandFailure("[" + detail + "]")
	}
}

func (item Item) jobEnding() string {
	switch item.Code {
	case "":
		return "done"
	case fault.Unknown:
		return "failed"
	case tools.Aborted:
		return "stopped"
	}
	return item.Failure()
}

// Failure says in a few words why a command did not succeed, and for another call gives its error.
func (item Item) Failure() string {
	switch item.Code {
	case CommandFailed:
		return "exit code " + strings.Join(item.Params, " ")
	case CommandKilled:
		return "killed by " + strings.Join(item.Params, " ")
	case CommandTimedOut:
		return "timed out"
	case CommandDenied:
		return "denied by the sandbox"
	}
	return item.Text
}

// escapes matches ECMA-48's control sequences, its command strings and its short escapes.
var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[ -/]*[0-~])`)
})

// AsPrinted drops the colours and cursor movements of a program that took its output for a terminal.
func AsPrinted(output string) string {
	if !strings.Contains(output, "\x1b") {
		return output
	}
	return escapes().ReplaceAllString(output, "")
}

// plain rewords an error's text for a person.
func plain(failure string) string { return fault.Message{Text: failure}.Plain().Text }

// addApproval notes which calls were stopped while they waited for approval.
func (t *Transcript) addApproval(e session.Event) {
	if t.approvals == nil {
		t.approvals, t.withdrawn = map[string]string{}, map[string]bool{}
	}
	if approval.Asked.Is(e) {
		question, _ := approval.Asked.Read(e)
		t.approvals[question.ID] = question.CallID
		return
	}
	decision, _ := approval.Decided.Read(e)
	if decision.Outcome == approval.Cancelled {
		t.withdrawn[t.approvals[decision.ID]] = true
	}
	delete(t.approvals, decision.ID)
}
