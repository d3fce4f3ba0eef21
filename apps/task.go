package apps

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/dsh-go/dsh/internal/text"
)

const (
	inputNoticeAfter = 3 * time.Second
	// A caller that leaves its end of a pipe open and unused would wait for dsh for ever.
	idleCallerLimit = 10 * time.Second
)

// ReadTask returns the task of a command line. If that is -, it is standard input.
// Otherwise a file or pipe on standard input is added to it. A terminal is left
// alone, and so is a socket, which some callers pass by default and never close.
func ReadTask(ctx context.Context, task string, stdin io.Reader, log *slog.Logger) (string, error) {
	optional := task != "-"
	if optional && !isFileOrPipe(stdin) {
		return task, nil
	}
	input, err := awaitInput(ctx, stdin, optional, log)
	switch {
	case err != nil:
		return "", err
	case !optional:
		return strings.TrimSpace(input), nil
	case strings.TrimSpace(input) == "":
		return task, nil
	}
	return text.Attach(task, strings.Trim(input, "\n")), nil
}

func isFileOrPipe(stdin io.Reader) bool {
	file, ok := stdin.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && (info.Mode().IsRegular() || info.Mode()&fs.ModeNamedPipe != 0)
}

// awaitInput waits for as long as a producer takes, such as a test suite earlier in the pipeline.
func awaitInput(ctx context.Context, stdin io.Reader, optional bool, log *slog.Logger) (string, error) {
	var input string
	begun, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		buffered := bufio.NewReader(stdin)
		_, err := buffered.Peek(1)
		close(begun)
		if err == nil {
			input, err = readInput(buffered)
		}
		ended <- err
	}()
	var notice, limit <-chan time.Time
	if optional {
		notice, limit = time.After(inputNoticeAfter), time.After(idleCallerLimit)
	}
	for silent := begun; ; {
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-silent:
			silent, limit = nil, nil
		case <-notice:
			log.Info("waiting for standard input to end, to add it to the task; run with </dev/null if there is none")
		case <-limit:
			if onlyCallersWrite(stdin) {
				log.Warn("going on without standard input, which the caller holds open and has not written to")
				return "", nil
			}
		case err := <-ended:
			if err != nil && !errors.Is(err, io.EOF) {
				return "", fmt.Errorf("standard input: %w", err)
			}
			return input, nil
		}
	}
}

func readInput(stdin io.Reader) (string, error) {
	data, err := text.Read(stdin)
	if err != nil {
		return "", fmt.Errorf("%w: save it to a file, and name that in the task", err)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("it holds a NUL byte, so it is not text: save it to a file, and name that in the task")
	}
	return strings.ToValidUTF8(strings.ReplaceAll(string(data), "\r\n", "\n"), "\uFFFD"), nil
}
