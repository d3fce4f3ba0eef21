package chat

import (
	"errors"
	"os"
	"os/exec"
	"runtime/debug"
	"syscall"

	"github.com/charmbracelet/x/ansi"
)

// restoreScript waits for the first line of a crash report, restores the terminal, and reads the rest.
const restoreScript = `trap '' INT QUIT; read -r line || exit 0; stty sane <&1; printf %s "$1"; cat >/dev/null`

const resetModes = ansi.ResetModeBracketedPaste + ansi.ResetModifyOtherKeys + ansi.DisableKittyKeyboard + ansi.ShowCursor

// restoreOnCrash has a small process restore the terminal if this one crashes, since a panic in
// another goroutine runs nothing that the screen has deferred. The chat works without that process.
func restoreOnCrash() (release func()) {
	report, reader, err := narrowPipe()
	if err != nil {
		return func() {}
	}
	defer report.Close() // The runtime and the process each take a copy.
	defer reader.Close()
	cmd := exec.Command("sh", "-c", restoreScript, "sh", resetModes)
	cmd.Stdin, cmd.Stdout, cmd.Env = reader, os.Stdout, []string{"PATH=" + os.Getenv("PATH")}
	if err := cmd.Start(); err != nil {
		return func() {}
	}
	go func() { _ = cmd.Wait() }()
	_ = debug.SetCrashOutput(report, debug.CrashOptions{}) // If it fails, the process ends at once.
	return func() { _ = debug.SetCrashOutput(nil, debug.CrashOptions{}) }
}

// narrowPipe holds very little. A crash then waits for its reader, so that the user's shell
// does not take the terminal before that has been restored.
func narrowPipe() (writer, reader *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	writer, reader = os.NewFile(uintptr(ends[0]), "crash report"), os.NewFile(uintptr(ends[1]), "crash report")
	if err := syscall.SetsockoptInt(ends[0], syscall.SOL_SOCKET, syscall.SO_SNDBUF, 1); err != nil {
		return nil, nil, errors.Join(err, writer.Close(), reader.Close())
	}
	return writer, reader, nil
}
