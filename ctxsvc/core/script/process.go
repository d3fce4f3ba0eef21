package script

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dsh-go/dsh/internal/text"
)

// workerName is a worker's argv[0]. Its memory in MB follows, and then any TZ.
const workerName = "dsh-script-worker"

// process is a worker as the host sees it.
type process struct {
	link
	cmd    *exec.Cmd
	stderr head
	expiry *time.Timer
}

func startProcess(name string, memoryMB int) (*process, error) {
	if os.Args[0] == name {
		return nil, errors.New("this program does not call script.ServeIfWorker, or script.ServeIfResident")
	}
	path, err := executable()
	if err != nil {
		return nil, err
	}
	stdin, toWorker, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	args := []string{name, strconv.Itoa(memoryMB)}
	if zone, ok := os.LookupEnv("TZ"); ok {
		args = append(args, zone)
	}
	p := new(process)
	p.cmd = &exec.Cmd{
		Path: path, Args: args, Env: []string{}, Dir: "/",
		Stdin: stdin, Stderr: &p.stderr,
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true}, // Ctrl-C is for the host to act on
	}
	fromWorker, err := p.cmd.StdoutPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, toWorker.Close())
	}
	p.link = link{bufio.NewReader(fromWorker), toWorker}
	return p, nil
}

func (p *process) kill() { _ = p.cmd.Process.Kill() }

func (p *process) stop() {
	p.kill()
	_ = p.out.Close()
	_ = p.cmd.Wait()
}

// postmortem explains the death of a stopped worker from the Go runtime's last words.
func (p *process) postmortem(memoryMB int) error {
	words := string(p.stderr)
	if strings.Contains(words, "stack overflow") {
		return Thrown.Errorf("RangeError: the script or its data is nested too deeply")
	}
	signs := []string{"out of memory", "allocate", "pthread_create failed", "len out of range", "address space"}
	for _, sign := range signs {
		if strings.Contains(words, sign) {
			return errMemory(memoryMB)
		}
	}
	first, _, _ := strings.Cut(words, "\n")
	ended := "the script's process ended (" + p.cmd.ProcessState.String() + ") "
	return Crashed.Errorf("%s", strings.TrimSpace(ended+text.Line(first, 200)))
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), 512-len(*h))]...)
	return len(data), nil
}
