package chat

import (
	"errors"
	"os"
	"os/exec"
	"runtime/debug"
	"syscall"

	"github.com/charmbracelet/x/ansi"
)

// restoreScript restores the terminal at the first line of a crash report, and reads the rest. It also
// does so if its input ends without the word that the screen has closed. After a kill, a shell may
// already have put its own line editor's settings in the place of raw mode, and those stay.
const restoreScript = `read -r line; [ "$line" = closed ] && exit
exec 3>&1; printf %s "$1"
case $(stty -a <&3) in *-opost*) stty sane <&3; printf %s "$2" ;; esac
cat >/dev/null`

const resetModes = ansi.ResetModifyOtherKeys + ansi.DisableKittyKeyboard + ansi.ShowCursor

// restoreOnCrash has a small process restore the terminal if this one is killed or crashes, since a
// panic in another goroutine runs nothing that the screen has deferred. The chat works without that process.
func restoreOnCrash() (release func()) {
	report, reader, err := narrowPipe()
	if err != nil {
		return func() {}
	}
	defer reader.Close()
	cmd := exec.Command("sh", "-c", restoreScript, "sh", resetModes, ansi.ResetModeBracketedPaste)
	cmd.Stdin, cmd.Stdout, cmd.Env = reader, os.Stdout, []string{"PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // The terminal's signals and job control must not reach it.
	if err := cmd.Start(); err != nil {
		report.Close()
		return func() {}
	}
	go func() { _ = cmd.Wait() }()
	_ = debug.SetCrashOutput(report, debug.CrashOptions{}) // Without it, the input's end tells of a crash.
	return func() {
		_ = debug.SetCrashOutput(nil, debug.CrashOptions{})
		_, _ = report.WriteString("closed\n") // It fails only if the process has gone.
		report.Close()
	}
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
