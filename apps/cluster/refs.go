package cluster

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// refRoot holds all that dsh puts in an exchange. A clone or a fetch does not bring it.
const refRoot = "refs/dsh/"

// refDir holds the refs of one start of a child: refs/dsh/REPOSITORY/TASK.MILLISECONDS/.
type refDir string

func newRefDir(repository, taskID string) refDir {
	return refDir(fmt.Sprintf("%s%s/%s.%d/", refRoot, repository, taskID, time.Now().UnixMilli()))
}

// dirOf returns the directory that holds a ref, or "" if the ref is not one of dsh's.
func dirOf(ref string) refDir {
	parts := strings.SplitAfterN(ref, "/", 5)
	if len(parts) < 5 || !strings.HasPrefix(ref, refRoot) || strings.ContainsAny(ref, ":*") {
		return ""
	}
	return refDir(strings.Join(parts[:4], ""))
}

// origin returns the task and when it was sent.
func (d refDir) origin() (taskID string, sent time.Time) {
	taskID, stamp, _ := strings.Cut(strings.Split(string(d), "/")[3], ".")
	ms, _ := strconv.ParseInt(stamp, 10, 64) // One that cannot be read counts as old.
	return taskID, time.UnixMilli(ms)
}

func (d refDir) base() string             { return string(d) + "base" }
func (d refDir) request() string          { return string(d) + "request" }
func (d refDir) named(name string) string { return string(d) + "named/" + name }

// result differs for each attempt, since a worker that was given up for dead may yet push.
func (d refDir) result(runID string, attempt int32) string {
	return fmt.Sprintf("%sresults/%s/%d", d, runID, attempt)
}

// runOf returns the id of the workflow's run, if ref is a result.
func (d refDir) runOf(ref string) (runID string, ok bool) {
	rest, ok := strings.CutPrefix(ref, string(d)+"results/")
	runID, _, _ = strings.Cut(rest, "/")
	return runID, ok
}
