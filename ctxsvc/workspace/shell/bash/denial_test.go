package bash

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestADenialIsToldFromItsWords(t *testing.T) {
	const touch = "touch: cannot touch '/x': Read-only file system\n"
	for _, c := range []struct {
		command, stdout, stderr string
		failed, want            bool
	}{
		{command: "touch /x", stderr: touch, failed: true, want: true},
		{command: "touch /x | tail", stderr: touch, want: true},
		{command: "touch /x; echo done", stderr: touch, want: true},
		{command: "touch /x 2>&1 | tail -5", stdout: touch, want: true},
		{command: "{ echo a > /x; } 2>&1", stdout: "bash: line 1: /x: Permission denied", failed: true, want: true},
		{command: "echo a | tee /x 2>&1", stdout: "tee: /x: Permission denied\na\n", want: true},
		{command: "npm i |& tail", stdout: "npm error EROFS: read-only file system, mkdir '/x'\n", want: true},
		{command: "pytest | tail", stdout: "E   OSError: [Errno 30] Read-only file system: '/x'\n", want: true},
		{command: "cargo b 2>&1 | tail", stdout: "Caused by:\n  Permission denied (os error 13)\n", want: true},
		{command: "mvn test", stdout: "FileNotFoundException: /x (Permission denied)\r\n", failed: true, want: true},

		{command: "cat build.log", stdout: touch},
		{command: "cat build.log 2>&1 | tail -5", stdout: touch},
		{command: "cat build.log; false", stdout: "If you see permission denied here, stop.\n", failed: true},
		{command: "cd a && grep -rE 'denied|system' . 2>&1 | head", stdout: "log:" + touch},
		{command: "git log -p | head", stdout: "+" + touch},
		{command: "python show.py", stdout: touch},
		{command: "./show 2>&1", stdout: `return errors.New("permission denied")`},
		{command: "git push 2>&1 | tail", stdout: "git@host: Permission denied (publickey).\n"},
		{command: "make; echo 'x: Permission denied' >&2", stderr: "x: Permission denied\n"},
	} {
		stream := func(text string) *denialLines {
			lines := &denialLines{signatures: []string{"read-only file system", "permission denied"}}
			for i := range len(text) {
				_, _ = io.WriteString(lines, text[i:i+1])
			}
			return lines
		}
		assert.Equal(t, c.want, denied(c.command, c.failed, stream(c.stdout), stream(c.stderr)), c.command)
	}
}
