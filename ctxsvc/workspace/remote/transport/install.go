package transport

import (
	"crypto/sha256"
	_ "embed" // for the script
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/dsh-go/dsh/internal/text"
)

// Flag is the first argument of a dsh that is to be the far end. If another follows, it only
// has to show that it can run, and exits.
const Flag = "--far-end"

// marker begins the lines of the script and the greeting. Others may come from a login script.
const marker = "dsh-remote:"

//go:embed install.sh
var script string

// Greet is the last line of text that the far end writes.
func Greet(output io.Writer, version string) error {
	_, err := fmt.Fprintf(output, "\n%s ready %s\n", marker, version)
	return err
}

// installer holds this end of the conversation with the script.
type installer struct {
	Options
	pipe     *Pipe
	progress func()
}

func (in *installer) run() error {
	program, err := openSelf()
	if err != nil {
		return fmt.Errorf("cannot read dsh's own file: %w", err)
	}
	defer program.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, program)
	if err != nil {
		return err
	}
	const variables = "hash=%x size=%d flag=%s marker=%s answer=\n%s"
	_, err = fmt.Fprintf(in.pipe, variables, hash.Sum(nil), size, Flag, marker, script)
	installed := false
	for err == nil {
		var word, rest string
		switch word, rest, err = in.next(); word {
		case "platform":
			_, err = fmt.Fprintln(in.pipe, answer(rest))
		case "send":
			in.Copying(size)
			_, err = io.Copy(in, io.NewSectionReader(program, 0, size))
		case "installed":
			installed = true
		case "missing":
			return in.errMissing(rest)
		case "ready":
			if rest != in.Version {
				return fmt.Errorf("the dsh on its PATH is version %s: install %s there", rest, in.Version)
			}
			return nil
		}
	}
	if installed {
		return fmt.Errorf("the dsh on its PATH did not start: install version %s there", in.Version)
	}
	return err
}

// openSelf prefers the file that is running, which an upgrade may have replaced on disk.
func openSelf() (*os.File, error) {
	if running, err := os.Open("/proc/self/exe"); err == nil {
		return running, nil
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

func (in *installer) Write(data []byte) (int, error) {
	in.progress()
	return in.pipe.Write(data)
}

// next returns the next line that has the marker.
func (in *installer) next() (word, rest string, _ error) {
	const maxLines = 1000
	for range maxLines {
		line, _, err := in.pipe.ReadLine()
		if err != nil {
			return "", "", err
		}
		if said, ok := strings.CutPrefix(string(line), marker+" "); ok {
			in.progress()
			word, rest, _ = strings.Cut(said, " ")
			return word, text.Line(rest, 100), nil
		}
	}
	return "", "", errors.New("it prints much, but not what sh would")
}

// platform turns the output of uname -sm into Go's names.
func platform(uname string) string {
	return strings.NewReplacer(" ", "/", "x86_64", "amd64", "aarch64", "arm64").Replace(strings.ToLower(uname))
}

const ownPlatform = runtime.GOOS + "/" + runtime.GOARCH

func answer(uname string) string {
	if platform(uname) == ownPlatform {
		return "copy"
	}
	return "skip"
}

func (in *installer) errMissing(uname string) error {
	why := "this dsh is for " + ownPlatform
	if platform(uname) == ownPlatform {
		why = "a copy of this dsh does not run there"
	}
	return fmt.Errorf("%s: install dsh %s for %s on that machine's PATH", why, in.Version, platform(uname))
}
