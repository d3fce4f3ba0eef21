package shelltool

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
)

func render(_ arguments, v value) string {
	if v.Result == nil {
		return "started background job " + v.JobID
	}
	markers := notes(*v.Result)
	if v.TimedOut {
		markers = append(markers, fmt.Sprintf("[timed out after %dms]", v.TimeoutMs))
	}
	if v.Signal != nil {
		markers = append(markers, "[killed by "+detail(*v.Result)+"]")
	} else if v.ExitCode != nil && *v.ExitCode != 0 {
		markers = append(markers, "["+detail(*v.Result)+"]")
	}
	return lines(cmp.Or(streams(v.Stdout, v.Stderr), "(no output)"), markers...)
}

func detail(result shell.Result) string {
	if result.Signal != nil {
		return "signal: " + *result.Signal
	}
	return fmt.Sprint("exit code: ", *result.ExitCode)
}

func notes(result shell.Result) (notes []string) {
	if result.Lingered {
		notes = append(notes, "[a background process still held the output open after the command ended, "+
			"and was killed: run what must go on as a background job]")
	}
	for _, undone := range result.Sandbox.Undone {
		notes = append(notes, sandbox.UndoneMarker(undone))
	}
	if result.Sandbox.NetworkDenied {
		notes = append(notes, sandbox.NetworkDenialMarker, sandbox.EscalationHint)
	} else if result.Sandbox.Denied || len(result.Sandbox.Undone) > 0 {
		notes = append(notes, sandbox.DenialMarker(result.Sandbox.Mode), sandbox.EscalationHint)
	}
	return notes
}

func streams(stdout, stderr subprocess.Output) string {
	text := stdout.Text
	if stderr.Text != "" {
		text = lines(text, "[stderr]", stderr.Text)
	}
	if note := shell.TruncationNote(stdout, stderr); note != "" {
		text = lines(text, note)
	}
	return text
}

// lines starts each of more on a line of its own.
func lines(text string, more ...string) string {
	for _, line := range more {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		text += line
	}
	return text
}
