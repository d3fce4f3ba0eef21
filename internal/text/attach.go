package text

import "strings"

const attachmentStart = "\n\n<stdin>\n"

// Attach adds what was piped to a program to the task that a person typed.
func Attach(task, input string) string { return task + attachmentStart + input + "\n</stdin>" }

// Typed returns a task without what [Attach] added, which may be anybody's words.
func Typed(task string) string {
	typed, _, _ := strings.Cut(task, attachmentStart)
	return typed
}
